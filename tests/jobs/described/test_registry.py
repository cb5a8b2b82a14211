import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from pykueue.api.config import ConfigurationError, load_configuration
from pykueue.api.config.settings import Integrations
from pykueue.api.meta import Untyped
from pykueue.cli import main
from pykueue.jobs.registry import KindError, enabled_kinds
from tests.jobs.kinds.samples import EXAMPLE, SPECS

DESCRIPTION = EXAMPLE / "job-kind.yaml"
PAGE = (Path(__file__).parents[3] / "docs" / "job-kinds.md").read_text()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a package with one entry point, and returns the integrations of a Configuration that enables it."""

    def install(source):
        (tmp_path / "simulations.py").write_text(source)
        (tmp_path / "job-kind.yaml").write_text(DESCRIPTION.read_text())
        (info := tmp_path / "simulations-1.dist-info").mkdir()
        (info / "METADATA").write_text("Name: simulations\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[pykueue.job_kinds]\nexample.com/simulation = simulations:KIND\n")
        monkeypatch.syspath_prepend(tmp_path)
        return configured(tmp_path, "example.com/simulation")

    yield install
    sys.modules.pop("simulations", None)


def configured(folder, framework):
    header = "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\n"
    (folder / "config.yaml").write_text(f"{header}integrations: {{frameworks: [{framework}]}}")
    return load_configuration(folder / "config.yaml").integrations


def test_the_documented_description_is_the_example():
    assert re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1] in DESCRIPTION.read_text()


def test_the_documented_python_adapter(install):
    [kind] = enabled_kinds(install(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]))
    seen = kind.view(Untyped.of({"spec": SPECS["Simulation"], "status": {"solved": {"north": 1}}}), None)
    assert seen.reclaimable_pods() == {"north": 1}
    assert len(seen.pod_sets()) == 2


@pytest.mark.parametrize(
    ("source", "message"), [("import no_such_module", "cannot be loaded.*no_such_module"), ("KIND = []", "is a list")]
)
def test_a_faulty_entry_point_is_named(install, source, message):
    with pytest.raises(KindError, match=f"simulations:KIND of pykueue.job_kinds: {message}"):
        enabled_kinds(install(source))


def test_a_misspelt_adapter_gets_a_suggestion(install, tmp_path):
    install("")
    with pytest.raises(ConfigurationError, match=r"frameworks\[0\].*did you mean example.com/simulation"):
        configured(tmp_path, "example.com/simulations")


def test_a_kind_is_queued_in_one_way_only():
    with pytest.raises(KindError, match=r"Simulation is already in .*job-kind.yaml"):
        enabled_kinds(Integrations(), [DESCRIPTION, DESCRIPTION])
    with pytest.raises(KindError, match=r"already in integrations.externalFrameworks"):
        enabled_kinds(Integrations(external_frameworks=("Simulation.v1.example.com",)), [DESCRIPTION])


def test_kinds_that_are_not_enabled_are_not_imported():
    code = "from pykueue.jobs.registry import *; import sys; enabled_kinds(Integrations()); print(*sys.modules)"
    assert "pykueue.jobs.kinds" not in subprocess.check_output([sys.executable, "-c", code], text=True)


@pytest.mark.parametrize("command", ["controller", "up"])
def test_the_commands_refuse_a_faulty_file_before_they_start(command):
    result = CliRunner().invoke(
        main, [command, "--job-kind", str(DESCRIPTION), "--job-kind", str(EXAMPLE / "crd.yaml")]
    )
    assert result.exit_code == 1
    assert "crd.yaml: kind: is 'CustomResourceDefinition'; use JobKind" in result.output
