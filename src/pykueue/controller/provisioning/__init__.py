"""The admission check that has a cluster autoscaler provide nodes before a Workload starts.

`orders` works out what to ask for and `answers` what the autoscaler's reply means; both are pure. `reconciler` keeps
each Workload's requests and check states in step, `pod_templates` writes what the requests refer to, and `service` runs
it all.
"""
