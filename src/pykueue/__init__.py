"""Job queueing for Kubernetes."""
