"""Jobs that change size while they run."""
