"""Topology: how nodes nest in blocks and racks, what a pod set asks of that, and where its pods were put."""

from typing import Annotated, ClassVar

from pykueue.api.fields import Count, Doc, Listing, Positive, QualifiedName, Rule, Rules, always, kueue_resource
from pykueue.api.meta import Object, Resource, Wire

LabelKey = Annotated[str, Doc(max=317)]
LabelValue = Annotated[str, Doc(max=63)]
LevelName = Annotated[str, Doc(max=63)]

_HOSTNAME_IS_LAST = "{0}[size({0}) - 1].nodeLabel == 'kubernetes.io/hostname'".format
_ONE_FORM = Rule("has(self.universal) != has(self.individual)", "set exactly one of universal and individual")


class TopologyLevel(Wire, frozen=True):
    """One level of the hierarchy."""

    node_label: Annotated[QualifiedName, Doc("The node label whose value names a node's domain at this level.", min=1)]


class TopologySpec(Wire, frozen=True):
    """The hierarchy."""

    levels: Annotated[
        tuple[TopologyLevel, ...], Doc("From the widest level to the narrowest.", min=1, max=16, required=True)
    ] = always(())

    rules: ClassVar[Rules] = (
        Rule(
            "self.levels.all(a, self.levels.exists_one(b, a.nodeLabel == b.nodeLabel))",
            "a node label is repeated; list each once",
            ".levels",
        ),
        Rule(
            f"self.levels.all(a, a.nodeLabel != 'kubernetes.io/hostname') || {_HOSTNAME_IS_LAST('self.levels')}",
            "nothing is narrower than a node; move kubernetes.io/hostname to the end",
            ".levels",
        ),
        Rule(
            "self.levels == oldSelf.levels"
            f" || {_HOSTNAME_IS_LAST('self.levels')} && {_HOSTNAME_IS_LAST('oldSelf.levels')}",
            "can change only if kubernetes.io/hostname is last both before and after; create a new Topology",
            ".levels",
        ),
    )


class Topology(Object, frozen=True):
    """Describes how nodes are grouped, such as in blocks and racks, so that a job's pods can be placed close together.

    It takes effect through the ResourceFlavors that name it.
    """

    resource: ClassVar[Resource] = kueue_resource("Topology", "topologies")
    listing: ClassVar[Listing] = Listing(("topo",))
    spec: TopologySpec = TopologySpec()


class SliceConstraint(Wire, frozen=True):
    """Cuts the pods into equal slices, each inside one domain."""

    topology: Annotated[LevelName, Doc("The node label of the level that must hold each slice.", min=1)]
    size: Annotated[Positive, Doc("Pods in a slice.")]


class TopologyRequest(Wire, frozen=True):
    """How close together the pods of a pod set must be. A level is named by its node label."""

    required: Annotated[LevelName, Doc("All pods go in one domain of this level, or the Workload waits.")] = ""
    preferred: Annotated[LevelName, Doc("Try one domain of this level, then wider ones, then several.")] = ""
    unconstrained: Annotated[bool | None, Doc("Any nodes with room will do.")] = None
    pod_index_label: Annotated[LabelKey, Doc("The pod label that holds a pod's rank, to keep neighbours close.")] = ""
    sub_group_index_label: Annotated[LabelKey, Doc("The pod label that numbers sub-groups, such as child Jobs.")] = ""
    sub_group_count: Annotated[Count | None, Doc("How many sub-groups there are.")] = None
    pod_set_group_name: Annotated[str, Doc("Pod sets with the same group get one flavor and domain.", max=256)] = ""
    pod_set_slice_required_topology: Annotated[LevelName, Doc("Each slice goes in one domain of this level.")] = ""
    pod_set_slice_size: Annotated[Positive | None, Doc("Pods in a slice.")] = None
    podset_slice_required_topology_constraints: Annotated[
        tuple[SliceConstraint, ...], Doc("Slices within slices, from the widest to the narrowest.", max=3)
    ] = ()


class IndividualValues(Wire, frozen=True):
    """A label value for each domain: prefix + root + suffix."""

    roots: Annotated[tuple[LabelValue, ...], Doc("The part that differs, one for each domain.", min=1, max=100_000)]
    prefix: Annotated[LabelValue, Doc("What every value starts with.")] = ""
    suffix: Annotated[LabelValue, Doc("What every value ends with.")] = ""


class LevelValues(Wire, frozen=True):
    """The label values of a slice's domains at one level."""

    universal: Annotated[LabelValue | None, Doc("The value, if all the domains share it.")] = None
    individual: IndividualValues | None = None

    rules: ClassVar[Rules] = (_ONE_FORM,)


class PodCounts(Wire, frozen=True):
    """How many pods go to each of a slice's domains."""

    universal: Annotated[Positive | None, Doc("The count, if it is the same for all the domains.")] = None
    individual: Annotated[tuple[Positive, ...], Doc("A count for each domain.", min=1, max=100_000)] = ()

    rules: ClassVar[Rules] = (_ONE_FORM,)


class TopologySlice(Wire, frozen=True):
    """Some of the assigned domains, with what they have in common written once."""

    domain_count: Annotated[Positive, Doc("How many domains this slice describes.")]
    values_per_level: Annotated[tuple[LevelValues, ...], Doc("One entry for each of `levels`.", min=1, max=16)]
    pod_counts: PodCounts

    rules: ClassVar[Rules] = (
        Rule(
            "!has(self.podCounts.individual) || size(self.podCounts.individual) == self.domainCount",
            "list as many individual counts as domainCount",
            ".podCounts",
        ),
        Rule(
            "self.valuesPerLevel.all(v, !has(v.individual) || size(v.individual.roots) == self.domainCount)",
            "list as many roots as domainCount",
            ".valuesPerLevel",
        ),
    )


class TopologyAssignment(Wire, frozen=True):
    """The domains that the pods were assigned to, and how many go to each."""

    levels: Annotated[tuple[LabelKey, ...], Doc("The node labels that identify a domain, widest first.", min=1, max=16)]
    slices: Annotated[tuple[TopologySlice, ...], Doc("The domains, in compressed runs.", max=1000)]

    rules: ClassVar[Rules] = (
        Rule(
            "self.slices.all(s, size(s.valuesPerLevel) == size(self.levels))",
            "give every slice one valuesPerLevel entry for each level",
            ".slices",
        ),
    )
