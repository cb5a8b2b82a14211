"""Trying one Workload: flavors, then nodes and victims, then a smaller size."""
