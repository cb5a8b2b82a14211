import re
import subprocess
import sys
from importlib.metadata import version

import pytest
from click.testing import CliRunner

from pykueue.cli import main


def test_version():
    assert CliRunner().invoke(main, ["--version"]).output == f"pykueue {version('pykueue')}\n"


def test_help_lists_the_commands_without_importing_their_heavy_parts():
    command = [sys.executable, "-X", "importtime", "-m", "pykueue", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    listed = re.findall(r"^  ([\w-]+) ", result.stdout.partition("Try it out:\n")[2], re.MULTILINE)
    assert listed[:2] == ["demo", "up"]
    assert sorted([*listed, "help"]) == main.list_commands(None)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"aiohttp", "cryptography", "msgspec", "rattler", "rich", "yaml"}


@pytest.mark.parametrize("text", ["latest", "1", "../1.34", "1.34 *", ""])
def test_a_kubernetes_version_must_look_like_one(text):
    result = CliRunner().invoke(main, ["up", "--kubernetes", text])
    assert result.exit_code == 2
    assert "is not a version such as 1.33" in result.stderr


def test_an_expected_error_is_one_line(tmp_path):
    (tmp_path / "file").touch()
    result = CliRunner().invoke(main, ["demo"], env={"XDG_CACHE_HOME": str(tmp_path / "file")})
    assert result.exit_code == 1
    [line] = result.output.splitlines()
    assert line.startswith("Error: cannot write to") and line.endswith("Set XDG_CACHE_HOME to a writable folder.")


@pytest.mark.parametrize(("command", "code"), [("up", 1), ("demo", 1), ("controller --help", 0)])
def test_without_the_packages_that_the_image_leaves_out(command, code):
    blocked = "import sys; sys.modules.update(dict.fromkeys(['filelock', 'platformdirs', 'rattler', 'trustme']))"
    script = f"{blocked}; import pykueue.controller.process, pykueue.deploy.installing, pykueue.cli as c; c.main()"
    result = subprocess.run([sys.executable, "-c", script, *command.split()], capture_output=True, text=True)
    assert result.returncode == code
    assert len(result.stderr.splitlines()) == result.stderr.count("the controller's image leaves out") == code


def test_a_wrong_configuration_is_refused_before_anything_starts(tmp_path):
    (config := tmp_path / "config.yaml").write_text("{apiVersion: config.kueue.x-k8s.io/v1, kind: Configuration, x: 1}")
    result = CliRunner().invoke(main, ["up", "--config", str(config)])
    assert result.exit_code == 1
    [line] = result.output.splitlines()
    assert line.startswith(f"Error: {config}: x")
