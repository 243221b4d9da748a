"""The gateway's side of the connection to providers."""

import functools
import urllib.request

import aiohttp
from yarl import URL

from messor.calls.steps import Headers, Reply, Send

MAX_ANSWER_BYTES = 256 << 20
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=900)
_NOT_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL)
FAILURES = (aiohttp.ClientError, TimeoutError)


class Client:
    def __init__(self) -> None:
        # One caller's cookies must not reach the provider in another's request.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar(), timeout=_TIMEOUT
        )

    async def open(self, method: str, url: str, headers: Headers, body: bytes) -> aiohttp.ClientResponse:
        target, proxy = _target(url)
        named = [(name.decode(), value.decode()) for name, value in headers]
        return await self._session.request(
            method, target, headers=named, data=body or None, allow_redirects=False, proxy=proxy
        )

    async def send(self, step: Send) -> Reply:
        try:
            response = await self.open("POST", step.url, step.headers, step.body)
            reply = Reply.begun(response.status, response.headers.get("content-type", ""), response)
            if reply.body is not None:
                async with response:
                    reply.body = await _read(response)
        except FAILURES as error:
            return Reply(error=error, was_sent=not isinstance(error, _NOT_SENT))
        return reply

    async def close(self) -> None:
        await self._session.close()


async def _read(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    while chunk := await response.content.readany():
        body += chunk
        if len(body) > MAX_ANSWER_BYTES:
            raise aiohttp.ClientPayloadError(f"the answer is larger than {MAX_ANSWER_BYTES:,} bytes")
    return bytes(body)


@functools.lru_cache(maxsize=256)
def _target(url: str) -> tuple[URL, str | None]:
    """aiohttp's own `trust_env` would look the proxy up in a thread on every request."""
    target = URL(url, encoded=True)
    is_direct = urllib.request.proxy_bypass(target.host or "")
    return target, None if is_direct else urllib.request.getproxies().get(target.scheme)
