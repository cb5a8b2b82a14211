from tests.support.rehearsal import Rehearsal, quotas

BY_PRIORITY = {"withinClusterQueue": "LowerPriority"}


def one_queue(cpu=10, **spec):
    """The ClusterQueue `q` with flavor `a`, at time 1000. Time passes only in `wait`."""
    cluster = Rehearsal(tick=0)
    cluster.flavor("a")
    cluster.queue("q", resourceGroups=quotas(a=cpu), **spec)
    return cluster


def reserved_start(cluster, name):
    queue = cluster.scheduler.cluster_queue(cluster.submitted[name].cluster_queue)
    reservation = queue.tree.plan.of(queue, name)
    return reservation and reservation.start


def outcome(steps):
    """What a generator returns."""
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return end.value
