"""A small file that expands hugely is refused, by every reader of users' files."""

import base64
import gzip
from dataclasses import replace

import pytest

from pykueue.api.config import ConfigurationError, read_document
from pykueue.api.config.document import parse_documents
from pykueue.api.manifests import LIMITS, parse_manifests
from pykueue.kube import CredentialsError
from pykueue.kube.kubeconfig import find_target
from pykueue.kube.untrusted import UnsafeKubeconfig, parse_untrusted
from pykueue.simulator import read_jobs
from pykueue.upgrade.doctor import survey
from pykueue.upgrade.files import convert_file

NODE = "apiVersion: v1\nkind: Node\nmetadata: {name: n}\n"
KUBECONFIG = """
current-context: c
contexts: [{name: c, context: {cluster: c}}]
clusters: [{name: c, cluster: &shared {server: "https://127.0.0.1:1"}}, {name: d, cluster: *shared}]
"""


def aliased(length, times, use="*a"):
    return f"x: &a {'x' * length}\ny: [{','.join([use] * times)}]\n"


@pytest.mark.parametrize("use", ["*a", "{*a : 1}", "{k: *a}"])
@pytest.mark.parametrize("read", [parse_manifests, lambda data, source: convert_file(data, source, "v1")])
def test_aliases_of_long_text_in_manifests(read, use):
    with pytest.raises(ConfigurationError, match="line 4, column 4: over 16384 KiB of text with aliases expanded"):
        read((NODE + aliased(40_000, 500, use)).encode(), "file")


def test_the_documents_of_a_file_count_together():
    document = NODE + aliased(40_000, 300)
    assert len(parse_manifests(document.encode(), "file")) == 1
    with pytest.raises(ConfigurationError, match="of text with aliases expanded"):
        parse_manifests(f"{document}---\n{document}".encode(), "file")


def test_reading_stops_at_the_first_value_too_many():
    with pytest.raises(ConfigurationError, match="column 200: over 100 values"):
        parse_documents(b"[" + b"0," * 1000 + b"never closed", "file", replace(LIMITS, values=100))


def test_aliases_in_a_configuration(tmp_path):
    (path := tmp_path / "config.yaml").write_text(aliased(2000, 200))
    with pytest.raises(ConfigurationError, match="over 256 KiB of text"):
        read_document(path)


MERGES = "m0: &m0 {a: 1}\n" + "".join(f"m{n + 1}: &m{n + 1} {{<<: [*m{n}, *m{n}]}}\n" for n in range(60))


@pytest.mark.parametrize("rest", [aliased(4000, 500), MERGES, "x: &a [*a]\n"], ids=["text", "merges", "cycle"])
def test_aliases_in_a_kubeconfig(tmp_path, rest):
    (path := tmp_path / "kubeconfig").write_text(KUBECONFIG)
    assert find_target(path, None, None).cluster.server == "https://127.0.0.1:1"
    path.write_text(KUBECONFIG + rest)
    with pytest.raises(CredentialsError, match="too large with its YAML aliases expanded"):
        find_target(path, None, None)
    with pytest.raises(UnsafeKubeconfig, match="not valid YAML"):
        parse_untrusted(path.read_bytes())


@pytest.mark.parametrize("name", ["jobs.csv.gz", "jobs.swf.gz"])
def test_a_gzipped_trace(tmp_path, name):
    (path := tmp_path / name).write_bytes(gzip.compress(b"0,1,1\n" * 2**20))
    with pytest.raises(ConfigurationError, match="unpacks to over 50 times its size"):
        read_jobs(path)


def test_a_helm_release_past_the_limit_counts_as_unreadable(monkeypatch):
    packed = base64.b64encode(base64.b64encode(gzip.compress(b'{"manifest": "%s"}' % (b" " * 2000))))
    records = [{"metadata": {"labels": {"name": "kueue", "version": "1"}}, "data": {"release": packed}}]
    assert not survey.deletes_crds(records, "kueue")
    monkeypatch.setattr(survey, "_LONGEST_RELEASE", 1000)
    assert survey.deletes_crds(records, "kueue")
