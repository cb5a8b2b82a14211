"""One scheduling cycle of one cohort tree."""
