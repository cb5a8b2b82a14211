"""Writes the committed files that follow from the source: the Helm chart and the support page."""

import shutil
from pathlib import Path

import jinja2

from pykueue.deploy.chart import chart
from pykueue.deploy.support import policy

ROOT = Path(__file__).parent.parent
CHART = ROOT / "charts/pykueue"


def generated() -> dict[Path, str]:
    page = jinja2.Template(
        (ROOT / "tools/support.md.jinja").read_text(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return {CHART / name: text for name, text in chart().items()} | {
        ROOT / "docs/support.md": page.render(policy=policy())
    }


if __name__ == "__main__":
    files = generated()
    shutil.rmtree(CHART, ignore_errors=True)
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
