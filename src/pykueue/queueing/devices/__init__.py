"""Quota for dynamically allocated devices: what a pod's claims and extended resources are charged as.

`counting` adds up the charges, and `sizing` works out those that depend on the published devices. `inventory` knows
the classes and devices, and asks `selectors` which devices a CEL expression matches. What cannot be counted keeps the
Workload out of its queue; it is never free.
"""
