"""Why a Workload waits, and what would admit it, found by asking the scheduler itself.

A `Stage` is a private copy of one tree. A *play* runs the real cycles on it, with or without some *changes*. The play
without changes gives the reason for waiting. A *remedy* is a set of changes with which a play ended in admission.
"""
