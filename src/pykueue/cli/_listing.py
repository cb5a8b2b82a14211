"""The tables of `pykueue list`, with kueuectl's columns."""

import asyncio
import dataclasses
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, datetime

import click

from pykueue.api.budgets import Budget
from pykueue.api.conditions import is_true
from pykueue.api.explanation import Subject
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Json, ObjectMeta, Untyped
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.api.reservations import Reservation
from pykueue.api.resources import POD
from pykueue.api.visibility import MAX_LIMIT
from pykueue.api.workload import Workload
from pykueue.cli._output import Printer, print_table, short_duration
from pykueue.cli._times import shown, time_zone
from pykueue.client import objects, related
from pykueue.client.calendar import fault_of
from pykueue.client.explaining import Explainer
from pykueue.client.objects import Typed
from pykueue.client.outlines import long_list
from pykueue.client.related import FoundJob
from pykueue.client.summary import WorkloadSummary, summarize
from pykueue.kube import ApiError, Client, decoding, requests

_Row = tuple[ObjectMeta, Sequence[object]]

_COUNTS = ("PENDING WORKLOADS", "ADMITTED WORKLOADS")
_WORKLOAD_COLUMNS = ("JOB TYPE", "JOB NAME", "LOCALQUEUE", "CLUSTERQUEUE", "STATUS", "POSITION IN QUEUE", "EXEC TIME")
_BUDGET_COLUMNS = ("SCOPE", "RESOURCE", "HOURS", "SPENT", "PROMISED", "LEFT", "RUNS OUT", "RENEWS", "WHEN SPENT")
_LONGEST_TYPE = 20
_AS_TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io"


class Listing:
    """One run of `pykueue list`: it reads the selected objects and prints them."""

    def __init__(
        self, client: Client, printer: Printer, selector: str, field_selector: str, all_namespaces: bool = False
    ) -> None:
        self._client = client
        self._printer = printer
        self._labels, self._fields = selector, field_selector
        self._all_namespaces = all_namespaces
        self._namespace = "" if all_namespaces else client.namespace
        self._now = datetime.now(UTC)

    async def cluster_queues(self, wanted: Collection[bool]) -> None:
        def cells(queue: ClusterQueue) -> Sequence[object] | None:
            active = is_true(queue.status.conditions, "Active")
            if wanted and active not in wanted:
                return None
            return queue.spec.cohort_name, *_counts(queue), str(active).lower()

        self._show(ClusterQueue, await self._all(ClusterQueue), ("COHORT", *_COUNTS, "ACTIVE"), cells)

    async def local_queues(self, cluster_queue: str) -> None:
        def cells(queue: LocalQueue) -> Sequence[object] | None:
            target = queue.spec.cluster_queue
            return (target, *_counts(queue)) if cluster_queue in ("", target) else None

        self._show(LocalQueue, await self._all(LocalQueue), ("CLUSTERQUEUE", *_COUNTS), cells)

    async def flavors(self) -> None:
        def cells(flavor: ResourceFlavor) -> Sequence[object]:
            return [", ".join(f"{key}={value}" for key, value in sorted(flavor.spec.node_labels.items()))]

        self._show(ResourceFlavor, await self._all(ResourceFlavor), ("NODE LABELS",), cells)

    async def reservations(self) -> None:
        zone = time_zone()

        def cells(reservation: Reservation) -> Sequence[object]:
            spec, status, repeat = reservation.spec, reservation.status, reservation.spec.repeat
            amounts = ",".join(f"{name}={amount}" for name, amount in spec.resources.items()) or "everything"
            return (
                spec.from_.cluster_queue or f"cohort/{spec.from_.cohort}",
                f"{spec.flavor}:{amounts}" if spec.flavor else amounts,
                spec.for_ or "maintenance",
                shown(status.start or spec.start, zone),
                shown(status.end or spec.end, zone),
                f"{repeat.schedule} ({repeat.time_zone or 'UTC'})" if repeat else None,
                ",".join(filter(None, [status.phase, fault_of(reservation).reason])),
                status.victim_count,
            )

        columns = "FROM", "RESOURCES", "FOR", "START", "END", "REPEAT", "STATUS", "VICTIMS"
        self._show(Reservation, await self._all(Reservation), columns, cells)

    async def budgets(self) -> None:
        def cells(budget: Budget) -> Sequence[object]:
            spec, status = budget.spec, budget.status
            renews = spec.day_of(status.renews_at.timestamp()) if status.renews_at and not spec.fault else ""
            hours = spec.hours, status.spent, status.promised, status.left
            return spec.scope, spec.resource, *hours, status.runs_out_on or "-", renews or "-", spec.when_spent

        self._show(Budget, await self._all(Budget), _BUDGET_COLUMNS, cells)

    async def workloads(
        self, job: str, local_queue: str, cluster_queue: str, statuses: Collection[str], user: str, mine: bool
    ) -> None:
        wanted = local_queue, cluster_queue, statuses, await objects.chosen_user(self._client, user, mine=mine)
        whole = job or self._labels or self._fields or self._printer.output
        if not whole and (outlines := await long_list(self._client, self._namespace, positions=True)):
            found = (each for each in map(summarize, outlines.items) if each.matches(*wanted))
            await self._workload_table(list(found), outlines.positions)
            return
        bodies = [] if job else await self._all(Workload)
        for owner in await self._jobs(job) if job else ():
            bodies += await related.workloads_of(self._client, owner, self._labels, self._fields)
        rows = [(body, summarize(objects.typed(body, Workload))) for body in bodies]
        rows = [row for row in rows if row[1].matches(*wanted)]
        if self._printer.output:
            self._printer.objects(Workload.resource, [body for body, _ in rows])
        else:
            await self._workload_table([summary for _, summary in rows])

    async def _workload_table(self, summaries: Sequence[WorkloadSummary], known: dict[str, int] | None = None) -> None:
        """`known` has the positions in line, if they need not be asked for."""
        targets = await self._targets(summaries)
        positions = await self._positions(summaries) if known is None else known

        def row(each: WorkloadSummary) -> _Row:
            types = ", ".join(sorted({job.partition("/")[0].partition(".")[0] for job in each.jobs}))
            run_time = each.run_time(self._now)
            return ObjectMeta(each.name, each.namespace, creation_timestamp=each.created_at), (
                types if len(types) <= _LONGEST_TYPE else f"{types[:_LONGEST_TYPE]}...",
                ", ".join(sorted(job.partition("/")[2] for job in each.jobs)),
                each.local_queue,
                each.cluster_queue or targets.get((each.namespace, each.local_queue)),
                each.status.upper(),
                positions.get(f"{each.namespace}/{each.name}"),
                None if run_time is None else short_duration(run_time),
                each.user,
            )

        self._aged_table((*_WORKLOAD_COLUMNS, "USER"), map(row, summaries), namespaced=True)

    async def pods(self, job: str) -> None:
        queries = [
            (
                found.target.namespace,
                (await related.pods_query(self._client, found)).narrowed(self._labels, self._fields),
            )
            for found in await self._jobs(job)
        ]
        if self._printer.output not in ("", "wide"):
            self._printer.objects(POD, [pod for each in queries for pod in await related.pods_of(self._client, *each)])
            return
        headers: list[str] = []
        rows: list[_Row] = []
        for namespace, query in queries:
            request = requests.collection(POD, namespace, labelSelector=query.labels, fieldSelector=query.fields)
            table = decoding.decode(await self._client.read(dataclasses.replace(request, accept=_AS_TABLE)), Json)
            columns = table["columnDefinitions"]
            shown = [index for index, each in enumerate(columns) if self._printer.output or not each["priority"]]
            headers = [columns[index]["name"].upper() for index in shown]
            for row in table["rows"] or ():
                if query.accepts(metadata := Untyped.of(row["object"]).metadata):
                    rows.append((metadata, [row["cells"][index] for index in shown]))
        self._table(headers, rows, namespaced=True)

    async def _all(self, kind: type[Typed]) -> list[Json]:
        return await self._client.list(
            kind.resource, self._namespace, label_selector=self._labels, field_selector=self._fields
        )

    async def _jobs(self, reference: str) -> list[FoundJob]:
        """The job of that name; with -A, that of each namespace that has one."""
        namespaces = [self._namespace]
        if self._all_namespaces:
            target = await objects.locate(self._client, reference, "")
            namesakes = await self._client.list(
                target.resource, field_selector=requests.field_equals("metadata.name", target.name)
            )
            namespaces = [each["metadata"].get("namespace", "") for each in namesakes]
        return [await related.find_job(self._client, reference, namespace) for namespace in namespaces]

    async def _targets(self, workloads: Sequence[WorkloadSummary]) -> dict[tuple[str, str], str]:
        """The ClusterQueue behind each LocalQueue, as far as the caller may know."""
        try:
            needed = any(not each.cluster_queue for each in workloads)
            bodies = await self._client.list(LocalQueue.resource, self._namespace) if needed else []
        except ApiError:
            return {}
        queues = (objects.typed(body, LocalQueue) for body in bodies)
        return {(each.metadata.namespace, each.metadata.name): each.spec.cluster_queue for each in queues}

    async def _positions(self, workloads: Sequence[WorkloadSummary]) -> dict[str, int]:
        """Each pending Workload's position in its LocalQueue, as far as the caller may know."""
        queues = {
            (each.local_queue, each.namespace) for each in workloads if each.status == "Pending" and each.local_queue
        }
        positions = {}

        async def ask(explainer: Explainer, name: str, namespace: str) -> None:
            try:
                waiting = await explainer.pending(Subject("LocalQueue", name, namespace), limit=MAX_LIMIT)
            except ApiError:
                return
            for each in waiting.items:
                positions[f"{namespace}/{each.metadata.name}"] = each.position_in_local_queue

        async with Explainer(self._client) as explainer:
            await asyncio.gather(*(ask(explainer, *queue) for queue in queues))
        return positions

    def _show(
        self,
        kind: type[Typed],
        bodies: Sequence[Json],
        columns: Sequence[str],
        cells: Callable[[Typed], Sequence[object] | None],
    ) -> None:
        """Print objects as a table or in the `-o` format. `cells` gives None for one that is to be left out."""
        typed = ((body, objects.typed(body, kind)) for body in bodies)
        kept = [(body, each.metadata, row) for body, each in typed if (row := cells(each)) is not None]
        if self._printer.output:
            self._printer.objects(kind.resource, [body for body, _, _ in kept])
        else:
            self._aged_table(columns, ((metadata, row) for _, metadata, row in kept), kind.resource.namespaced)

    def _aged_table(self, columns: Sequence[str], rows: Iterable[_Row], namespaced: bool) -> None:
        def age(metadata: ObjectMeta) -> str:
            return short_duration(self._now - (metadata.creation_timestamp or self._now))

        self._table(("NAME", *columns, "AGE"), [(each, (each.name, *row, age(each))) for each, row in rows], namespaced)

    def _table(self, headers: Sequence[str], rows: Sequence[_Row], namespaced: bool) -> None:
        if not rows:
            place = f" in {self._namespace} namespace." if namespaced and self._namespace else ""
            click.echo(f"No resources found{place}", err=True)
        elif self._all_namespaces:
            print_table(("NAMESPACE", *headers), ((metadata.namespace, *row) for metadata, row in rows))
        else:
            print_table(headers, (row for _, row in rows))


def _counts(queue: ClusterQueue | LocalQueue) -> tuple[int, int]:
    return queue.status.pending_workloads or 0, queue.status.admitted_workloads or 0
