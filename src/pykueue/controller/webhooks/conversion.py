"""Answering the API server's ConversionReviews. It needs no cache, so it works from the moment that the port opens."""

from __future__ import annotations

import asyncio

import msgspec
from aiohttp import web

from pykueue.api.meta import Json, Wire
from pykueue.api.quotas import with_quotas_as_text
from pykueue.api.v1beta1 import V1BETA1, ConversionError, convert


class _Request(Wire, frozen=True):
    uid: str
    objects: list[Json]
    desired_api_version: str = msgspec.field(name="desiredAPIVersion")


class _ConversionReview(Wire, frozen=True):
    request: _Request


_decode = msgspec.json.Decoder(_ConversionReview).decode


class Conversions:
    """The conversion webhook. Anyone can send it megabytes, so it converts off the event loop, one review at a time."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    async def review(self, http: web.Request) -> web.Response:
        body = await http.read()
        async with self._turn:
            return web.Response(body=await asyncio.to_thread(_answer, body), content_type="application/json")


def _answer(body: bytes) -> bytes:
    try:
        request = _decode(body).request
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise web.HTTPBadRequest(text=f"not a ConversionReview: {error}") from None
    review = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview"}
    return msgspec.json.encode({**review, "response": {"uid": request.uid, **_respond(request)}})


def _respond(request: _Request) -> Json:
    version = request.desired_api_version.rpartition("/")[2]
    try:
        converted = [_converted(obj, version) for obj in request.objects]
    except ConversionError as error:
        return {"result": {"status": "Failure", "message": str(error)}}
    except (AttributeError, LookupError, RecursionError, TypeError) as error:
        return {"result": {"status": "Failure", "message": f"the object is malformed: {error}"}}
    return {"result": {"status": "Success"}, "convertedObjects": converted}


def _converted(obj: Json, version: str) -> Json:
    """The object at `version`. Between v1 and v1beta2 nothing changes, whether or not v1beta1 is served."""
    converted = convert(obj, version)
    return with_quotas_as_text(converted) if V1BETA1 in (version, obj["apiVersion"].rpartition("/")[2]) else converted
