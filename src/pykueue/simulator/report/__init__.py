"""Results for people: as rows of text, as CSV, and as a page with charts."""
