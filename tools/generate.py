"""Writes the committed files that follow from the source: the Helm chart and the support page."""

import shutil
from pathlib import Path

import jinja2

from pykueue.deploy.support import Policy, policy
from tools.chart import chart

ROOT = Path(__file__).parent.parent
CHART = ROOT / "charts/pykueue"


def tested(support: Policy) -> set[str]:
    return {version for release in support.releases for version in release.kubernetes}


def untested(support: Policy) -> list[str]:
    """The Kubernetes versions that the community supported when last checked, and no release is tested on."""
    return [each for each, end in support.end_of_life.items() if end >= support.checked and each not in tested(support)]


def generated() -> dict[Path, str]:
    page = jinja2.Template(
        (ROOT / "tools/support.md.jinja").read_text(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return {CHART / name: text for name, text in chart().items()} | {
        ROOT / "docs/support.md": page.render(policy=policy(), tested=tested(policy()), untested=untested(policy()))
    }


if __name__ == "__main__":
    files = generated()
    shutil.rmtree(CHART, ignore_errors=True)
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
