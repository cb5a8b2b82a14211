"""Keeping jobs of every kind in step with their Workloads."""
