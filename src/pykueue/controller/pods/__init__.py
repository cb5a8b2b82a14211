"""What is particular to pod groups, and to the StatefulSets and LeaderWorkerSets that make them."""
