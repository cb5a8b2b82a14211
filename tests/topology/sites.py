"""Small clusters for the tests of placement."""

import msgspec

from pykueue.api.core import Toleration
from pykueue.api.domains import HOSTNAME
from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.api.topology import TopologyRequest
from pykueue.scheduler.topology import Capacity, Needs, PlacementRequest, Unplaced, can_place, place
from tests.support.rehearsal import CLASSICAL, host

LEVELS = ("block", "rack", HOSTNAME)
RACKS = {"b1/r1/a": 4, "b1/r1/b": 2, "b1/r2/c": 3, "b1/r2/d": 3, "b1/r2/e": 1}
BLOCKS = RACKS | {"b2/r1/f": 4, "b2/r1/g": 4}


def node(path, cpu, **fields):
    block, rack, name = path.split("/")
    return host(name, {"cpu": cpu}, pool="p", block=block, rack=rack, **fields)


def site(cpus=RACKS, levels=LEVELS, tolerations=(), policy=CLASSICAL):
    """Flavor `f`, on nodes given as block/rack/name -> CPUs."""
    spec = ResourceFlavorSpec({"pool": "p"}, (), msgspec.convert(tolerations, tuple[Toleration, ...]), "t")
    capacity = Capacity({"f": spec}, policy)
    capacity.set_topology("t", levels)
    for path, cpu in cpus.items():
        add(capacity, node(path, cpu))
    return capacity


def add(capacity, host):
    capacity.set_node(host.name, host)


def layers(*pairs):
    return {"podsetSliceRequiredTopologyConstraints": [{"topology": level, "size": size} for level, size in pairs]}


def ask(pods, request, cpu=1, name="main", **needs):
    fields = msgspec.convert({"amounts": [("cpu", 1000 * cpu), ("pods", 1)], **needs}, Needs)
    return PlacementRequest(name, "f", pods, fields, msgspec.convert(request, TopologyRequest))


def spread(placed):
    return {"/".join(path): pods for path, pods in placed.domains}


def outcome(capacity, *asks, **options):
    """The failure, or the pods of each domain: for several pod sets, in a list."""
    found = place(capacity.actual, asks, **options)
    assert options or can_place(capacity.actual, asks) != isinstance(found, Unplaced)
    if isinstance(found, Unplaced):
        return found
    return spread(found[0]) if len(asks) == 1 else [spread(placed) for placed in found]
