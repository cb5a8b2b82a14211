"""Why a Workload waits, and what would admit it, found by asking the scheduler itself.

A `WhatIf` is a private copy of one cohort tree. A trial runs the real cycles on it, with or without some changes.
The trial without changes gives the reason for waiting. A fix is a set of changes with which a trial ended in admission.
"""
