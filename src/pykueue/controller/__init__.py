"""The shell around the scheduler: watches in, writes out.

Every reconciler is given a key, reads what is true now from the caches, and makes at most a few writes, each of which
names the version it read. A write changes the cache at once, which queues the key again until nothing is left to do.
"""
