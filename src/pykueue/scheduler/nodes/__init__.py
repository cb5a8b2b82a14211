"""Nodes between cycles: those reserved for preemptors, and those that Workloads with quota still need."""
