"""The I/O of MultiKueue, whose rules are in `pykueue.multikueue`.

The `Dispatcher` writes to the manager. Each worker has its own connection, `WorkerCache` and `WorkerReconciler`, so
nothing else ever waits for that worker.
"""
