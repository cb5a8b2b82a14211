"""ClusterQueues and cohort trees, with the Workloads that wait in them and those that are charged to them."""
