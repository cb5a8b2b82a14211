"""SPDY/3.1 as Kubernetes speaks it: streams of bytes within one connection, without priorities or flow control.

The API server reaches a kubelet this way for exec, attach and port-forward, and tunnels it in a WebSocket for clients.
"""

import struct
import zlib
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

_SYN_STREAM, _SYN_REPLY, _RST_STREAM, _PING = 1, 2, 3, 6
_CONTROL, _VERSION, _FIN, _CANCEL = 1 << 31, 3, 1, 5
_HEAD = struct.Struct("!II")
_NUMBER = struct.Struct("!I")

# The protocol's preset dictionary for compressing headers.
_WORDS = (
    b"options,head,post,put,delete,trace,accept,accept-charset,accept-encoding,accept-language,accept-ranges,age,"
    b"allow,authorization,cache-control,connection,content-base,content-encoding,content-language,content-length,"
    b"content-location,content-md5,content-range,content-type,date,etag,expect,expires,from,host,if-match,"
    b"if-modified-since,if-none-match,if-range,if-unmodified-since,last-modified,location,max-forwards,pragma,"
    b"proxy-authenticate,proxy-authorization,range,referer,retry-after,server,te,trailer,transfer-encoding,upgrade,"
    b"user-agent,vary,via,warning,www-authenticate,method,get,status,200 OK,version,HTTP/1.1,url,public,set-cookie,"
    b"keep-alive,origin"
)
_DICTIONARY = b"".join(_NUMBER.pack(len(word)) + word for word in _WORDS.split(b",")) + (
    b"100101201202205206300302303304305306307402405406407408409410411412413414415416417502504505"
    b"203 Non-Authoritative Information204 No Content301 Moved Permanently400 Bad Request401 Unauthorized"
    b"403 Forbidden404 Not Found500 Internal Server Error501 Not Implemented503 Service Unavailable"
    b"Jan Feb Mar Apr May Jun Jul Aug Sept Oct Nov Dec 00:00:00 Mon, Tue, Wed, Thu, Fri, Sat, Sun, GMT"
    b"chunked,text/html,image/png,image/jpg,image/gif,application/xml,application/xhtml+xml,text/plain,"
    b"text/javascript,publicprivatemax-age=gzip,deflate,sdchcharset=utf-8charset=iso-8859-1,utf-,*,enq=0."
)


class Opened(NamedTuple):
    """The peer has opened a stream, which is already accepted. The names of its headers are in lower case."""

    stream: int
    headers: dict[str, str]


class Data(NamedTuple):
    """Bytes of a stream. None at all mean that the peer sends no more."""

    stream: int
    data: bytes


class Reset(NamedTuple):
    """The peer has abandoned a stream."""

    stream: int


class Connection:
    """One end of a connection, over any two functions that carry bytes. `read` returns none at the end.

    Any task may send, but only one at a time may `open` or `receive`.
    """

    def __init__(self, read: Callable[[], Awaitable[bytes]], write: Callable[[bytes], Awaitable[None]]) -> None:
        self._read, self._write = read, write
        self._buffer = bytearray()
        self._events: deque[Opened | Data | Reset] = deque()
        self._deflate = zlib.compressobj(zdict=_DICTIONARY)
        self._inflate = zlib.decompressobj(zdict=_DICTIONARY)
        self._last_opened = self._last_accepted = -1

    async def open(self, headers: Mapping[str, str]) -> int:
        """Open a stream as the client, and wait until the server has accepted it. Earlier data would be dropped."""
        stream = self._last_opened = self._last_opened + 2
        await self._control(_SYN_STREAM, struct.pack("!IIH", stream, 0, 0) + self._packed(headers))
        while self._last_accepted != stream:
            if Reset(stream) in self._events or not await self._take_frame():
                raise ConnectionResetError("the server refused a stream")
        return stream

    async def send(self, stream: int, data: bytes) -> None:
        """Send bytes, or with none, say that no more will come."""
        await self._write(_HEAD.pack(stream, len(data) or _FIN << 24) + data)

    async def reset(self, stream: int) -> None:
        await self._control(_RST_STREAM, _HEAD.pack(stream, _CANCEL))

    async def receive(self) -> Opened | Data | Reset | None:
        """What the peer does next, or None once the connection has closed."""
        while not self._events:
            if not await self._take_frame():
                return None
        return self._events.popleft()

    async def _take_frame(self) -> bool:
        if (head := await self._take(_HEAD.size)) is None:
            return False
        first, second = _HEAD.unpack(head)
        if (body := await self._take(second & 0xFFFFFF)) is None:
            return False
        if not first & _CONTROL:
            self._events += [Data(first, body)] if body else []
            self._events += [Data(first, b"")] if second >> 24 & _FIN else []
            return True
        kind, number = first & 0xFFFF, int.from_bytes(body[:4])
        if kind == _SYN_STREAM:
            self._events.append(Opened(number, self._unpacked(body[10:])))
            await self._control(_SYN_REPLY, body[:4] + self._packed({}))
        elif kind == _SYN_REPLY:
            self._last_accepted = number
        elif kind == _RST_STREAM:
            self._events.append(Reset(number))
        elif kind == _PING:
            await self._control(_PING, body)
        return True

    async def _take(self, size: int) -> bytes | None:
        while len(self._buffer) < size:
            if not (more := await self._read()):
                return None
            self._buffer += more
        taken = bytes(self._buffer[:size])
        del self._buffer[:size]
        return taken

    async def _control(self, kind: int, body: bytes) -> None:
        await self._write(_HEAD.pack(_CONTROL | _VERSION << 16 | kind, len(body)) + body)

    def _packed(self, headers: Mapping[str, str]) -> bytes:
        texts = [text.encode() for name, value in headers.items() for text in (name.lower(), value)]
        block = _NUMBER.pack(len(headers)) + b"".join(_NUMBER.pack(len(text)) + text for text in texts)
        return self._deflate.compress(block) + self._deflate.flush(zlib.Z_SYNC_FLUSH)

    def _unpacked(self, packed: bytes) -> dict[str, str]:
        block, texts = self._inflate.decompress(packed)[_NUMBER.size :], []
        while block:
            end = _NUMBER.size + _NUMBER.unpack_from(block)[0]
            texts.append(block[_NUMBER.size : end].decode())
            block = block[end:]
        return dict(zip(texts[::2], texts[1::2], strict=True))
