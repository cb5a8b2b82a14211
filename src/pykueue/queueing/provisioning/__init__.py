"""The rules of the admission check that has a cluster autoscaler provide nodes before a Workload starts."""
