"""The rules of MultiKueue, by which this cluster, the manager, queues jobs that worker clusters run. Pure.

A Workload that holds quota on the manager is offered to the nominated workers as a copy. The first worker to admit its
copy wins, and gets the job only once that choice is stored. So no crash can start the job twice.

Two plans read one `DispatchState`: `plan_worker` says what to do on each worker, and `status_plan` what the Workload's
status should say.
"""
