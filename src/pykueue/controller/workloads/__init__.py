"""The life of a Workload: pure rules that edit a draft of its status, and the reconciler that writes it."""
