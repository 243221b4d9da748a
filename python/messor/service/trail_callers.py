"""Who calls the trail API, and how often each may."""

import os
import re
import time
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from messor.bounded import Recent
from messor.service.access import is_loopback
from messor.service.http import Exchange, Problem

_AGENT = re.compile(r"[A-Za-z0-9_-]{8,64}")
_SECONDS_PER_DAY = 86_400


class Callers:
    def __init__(self, settings: Mapping[str, Any], requires_keys: bool) -> None:
        self._requires_keys, self._salt = requires_keys, os.urandom(16)
        self._quotas = {
            "rate_limited": _Quota(settings["trail_requests_per_minute"], 60),
            "publish_limited": _Quota(settings["trail_writes_per_hour"], 3600),
            "draft_limited": _Quota(settings["trail_writes_per_hour"], 3600),
        }

    def charge(self, exchange: Exchange, code: str = "rate_limited") -> None:
        """Callers on loopback are not limited, and without keys there are no others."""
        if (
            not self._requires_keys
            or not (quota := self._quotas[code]).limit
            or is_loopback(exchange.wire.peer())
        ):
            return
        left, reset = quota.take(exchange.key.name if exchange.key else exchange.wire.peer())
        exchange.extra_headers = [
            ("ratelimit-limit", str(quota.limit)),
            ("ratelimit-remaining", str(max(left, 0))),
            ("ratelimit-reset", str(reset)),
        ]
        if left < 0:
            message = f"the limit of {quota.limit} is used up for {reset} s"
            raise Problem(429, code, message, headers=[("retry-after", str(reset))])

    def agent(self, exchange: Exchange) -> str:
        if exchange.key:
            return f"key {exchange.key.name}"
        if _AGENT.fullmatch(declared := exchange.headers.get("x-myrmo-agent", "")):
            return declared
        today = f"{exchange.wire.peer()} {time.time() // _SECONDS_PER_DAY}"
        return sha256(self._salt + today.encode()).hexdigest()[:16]


class _Quota:
    """So many of something for each caller in each window. 0 means no limit."""

    def __init__(self, limit: int, seconds: int) -> None:
        self.limit, self._seconds = limit, seconds
        self._used: Recent[str, tuple[float, int]] = Recent(100_000)

    def take(self, caller: str) -> tuple[int, int]:
        """What is left, negative if it is used up, and the seconds until the window ends."""
        now = time.monotonic()
        ends, used = self._used.get(caller, (0, 0))
        ends, used = self._used[caller] = (ends, used + 1) if ends > now else (now + self._seconds, 1)
        return self.limit - used, int(ends - now) + 1
