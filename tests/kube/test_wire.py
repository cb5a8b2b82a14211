"""Requests, refusals and decoding: the parts that need no server."""

import pytest

from pykueue.api.meta import ObjectMeta
from pykueue.kube import (
    ApiError,
    Conflict,
    CredentialsError,
    Forbidden,
    Gone,
    Invalid,
    KubeError,
    NotFound,
    decoding,
    requests,
)
from pykueue.kube.errors import refusal
from tests.kube.helpers import CONFIG_MAPS, CRDS, NAMESPACES


@pytest.mark.parametrize(
    ("resource", "key", "path"),
    [
        (CONFIG_MAPS, "team/a", "/api/v1/namespaces/team/configmaps/a"),
        (CONFIG_MAPS, "t m/a?b#c%é", "/api/v1/namespaces/t%20m/configmaps/a%3Fb%23c%25%C3%A9"),
        (CRDS, "a.b", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/a.b"),
    ],
)
def test_paths(resource, key, path):
    assert requests.get(resource, key).path == path


@pytest.mark.parametrize(
    ("resource", "key"),
    [(CONFIG_MAPS, key) for key in ("a", "team/", "/a", "../a", "team/..", "team/a/status")]
    + [(NAMESPACES, key) for key in ("", ".", "team/configmaps")],
)
def test_a_key_that_would_reach_something_else_is_refused(resource, key):
    with pytest.raises(Invalid):
        requests.delete(resource, key, "", "")


def test_a_body_may_hold_structs():
    request = requests.create(CONFIG_MAPS, {"metadata": ObjectMeta(name="a", namespace="team")})
    assert request.path == "/api/v1/namespaces/team/configmaps"
    assert request.body == b'{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a","namespace":"team"}}'


@pytest.mark.parametrize(
    ("status", "kind"),
    {
        400: Invalid,
        401: CredentialsError,
        403: Forbidden,
        404: NotFound,
        409: Conflict,
        410: Gone,
        422: Invalid,
    }.items(),
)
def test_refusals_by_status(status, kind):
    assert type(refusal(status, b'{"message": "no"}', "GET /x")) is kind


def test_a_gateways_page_becomes_one_printable_line():
    error = refusal(502, b"<h1>Bad\r\n  gateway\x1b[2J</h1>\n", "GET /x")
    assert type(error) is ApiError
    assert str(error) == "<h1>Bad gateway?[2J</h1> (502 for GET /x)"


def test_an_answer_that_is_not_kubernetes_says_so():
    with pytest.raises(KubeError, match="check the server's address"):
        decoding.page(b"<html>")


def test_one_deeply_nested_object_spoils_neither_page_nor_event():
    deep = b'{"metadata":{"name":"deep","labels":{"a":"]}\\""}},"spec":' + b"[" * 9000 + b"]" * 9000 + b"}"
    page = decoding.page(b'{"metadata":{"continue":"more"},"items":[' + deep + b',{"metadata":{"name":"flat"}}]}')
    event = decoding.event(b'{"type":"ADDED","object":' + deep + b"}")
    read = [decoding.read(data, decoding.untyped) for data in (*page.items, event.object)]
    assert [item.metadata.name for item in read] == ["deep", "flat", "deep"]
    assert not isinstance(read[1], decoding.Unreadable)
    assert (page.metadata.next_page, event.type) == ("more", "ADDED")
