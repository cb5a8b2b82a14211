"""Where jobs come from: a table, a log in the Standard Workload Format, or a generator."""
