"""A Job of a fixed size whose pods are objects, because each is gated until it is given a node."""

from tests.faults.fields import merged
from tests.faults.kinds.batch import BatchJob
from tests.faults.kinds.elastic import ElasticJob


class PlacedJob(ElasticJob):
    elastic = False

    def __init__(self, simulation, plan, serial):
        super().__init__(simulation, plan, serial)
        self._resizes = 0

    def _manifest(self):
        template = {"metadata": {"annotations": self.plan.pod_annotations}}
        return merged(BatchJob._manifest(self), {"spec": {"template": template}})
