"""The I/O of the provisioning admission check, whose rules are in `pykueue.queueing.provisioning`."""
