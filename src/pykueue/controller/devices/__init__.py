"""Watches the kinds of dynamic resource allocation, for the counting in `pykueue.queueing.devices`."""
