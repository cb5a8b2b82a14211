"""One HTML page that needs no script and no other file."""

import jinja2

from pykueue.simulator.report import measures
from pykueue.simulator.report.charts import charts_of
from pykueue.simulator.simulation import Result


def html_report(first: Result, *others: Result) -> str:
    """The report as HTML text, with several results side by side."""
    results = first, *others
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(number=measures.number, time_span=measures.time_span)
    return templates.get_template("page.html").render(
        results=results,
        quota=[measures.amount(name, first.quota.get(name, 0)) for name in measures.resources_of(results)],
        measures=measures.measures_of(results),
        tables=measures.queue_tables(results),
        notes=measures.notes_of(results),
        charts=charts_of(results),
    )
