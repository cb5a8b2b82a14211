"""MultiKueue: this cluster, the *manager*, queues jobs that *worker* clusters run.

A Workload that holds quota here is offered to the *nominated* workers as a *copy*. The first worker to admit its copy
becomes the *host*, and only once that choice is stored does the host get a *twin* of the job. So no crash can make two.

`duties` says what each worker should hold, and `answers` what the Workload's status should say. Both are pure, and
read a `Situation`. Each worker has a `Courier` with a queue of its own, so nothing else ever waits for that worker.
"""
