"""ClusterQueues, LocalQueues and what they refer to: whether they work, their status and their finalizers."""
