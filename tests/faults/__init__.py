"""Deterministic fault simulation: the real controller, on a virtual clock, against an API server in memory.

A seed decides a small world (`world`), what its people and other controllers do (`users`, `bystanders`, `kinds`) and
what goes wrong on the way to the server (`network`). `oracle` judges every write and each state of rest, from the
server's objects alone. `simulation` puts these together, for some seeds with `provisioning` or `topology`, and `fleet`
does so for MultiKueue.

    python -m tests.faults --seeds 0:20000       # a range of seeds
    python -m tests.faults --seeds 1:600:6       # only pod groups (from 3: only elastic Jobs; from 5: mixed)
    python -m tests.faults --seeds 47:5000:50    # only MultiKueue
    python -m tests.faults --seeds 12:2500:25    # only with both provisioning and topology
    python -m tests.faults --seeds 0:20 --sweep  # for each, a crash before and after every write
    python -m tests.faults --seeds 17 --trace    # one run, write by write
"""
