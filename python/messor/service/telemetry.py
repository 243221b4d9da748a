"""Metrics, logs and spans. None of them holds a prompt or a key."""

import math
import sys
import time
from bisect import bisect_left
from collections import Counter as Tally
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from msgspec import json
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from messor.errors import InputError
from messor.money import to_usd
from messor.spend.ledger import Row

# Callers choose model names, so the number of series has to be capped.
_MAX_MODELS = 200
_BUCKET_SECONDS = (0.1, 0.5, 1, 2, 5, 10, 30, 60, 300, math.inf)
_COUNTERS = {
    "messor_http_requests": ("Requests answered", ["route", "status"]),
    "messor_calls": ("Model calls", ["model", "status"]),
    "messor_tokens": ("Tokens billed", ["model", "kind"]),
    "messor_cost_usd": ("Dollars spent", ["model"]),
    "messor_baseline_usd": ("Dollars that the same calls would have cost without Messor", ["model"]),
}


class Telemetry(Collector):
    def __init__(self, quiet: bool, otel: bool) -> None:
        # Plain tallies, read out on a scrape: the client's own counters take a lock on every request.
        self._tallies: dict[str, Any] = {name: Tally() for name in _COUNTERS}
        self.requests: Tally[tuple[str, int]] = self._tallies["messor_http_requests"]
        self._calls_by_seconds, self._seconds = [0] * len(_BUCKET_SECONDS), 0.0
        self._registry = CollectorRegistry()
        self._registry.register(self)
        self._quiet = quiet
        self._tracer = _tracer() if otel else None

    def note_call(self, row: Row) -> None:
        usage, tallies = row.usage, self._tallies
        known = tallies["messor_cost_usd"]
        model = row.model if (row.model,) in known or len(known) < _MAX_MODELS else "other"
        tallies["messor_calls"][model, row.status] += 1
        tallies["messor_tokens"][model, "input"] += usage.prompt
        tallies["messor_tokens"][model, "output"] += usage.output
        tallies["messor_cost_usd"][model,] += to_usd(row.cost or 0)
        tallies["messor_baseline_usd"][model,] += to_usd(row.baseline or 0)
        if row.status not in ("cached", "refused"):
            self._calls_by_seconds[bisect_left(_BUCKET_SECONDS, row.latency_us / 1e6)] += 1
            self._seconds += row.latency_us / 1e6
        if not self._quiet:
            cost = None if row.cost is None else to_usd(row.cost)
            log(
                "call",
                run=row.run,
                key=row.key,
                model=row.model,
                status=row.status,
                cost_usd=cost,
                ms=row.latency_us // 1000,
            )
        if self._tracer:
            self._span(row)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        for name, (description, labels) in _COUNTERS.items():
            family = CounterMetricFamily(name, description, labels=labels)
            for values, count in self._tallies[name].items():
                family.add_metric(list(map(str, values)), count)
            yield family
        buckets = zip(map(floatToGoString, _BUCKET_SECONDS), accumulate(self._calls_by_seconds), strict=True)
        yield HistogramMetricFamily(
            "messor_call_seconds", "Time that providers took", list(buckets), self._seconds
        )

    def _span(self, row: Row) -> None:
        provider = row.api.partition("-")[0]
        usage, operation = row.usage, "generate_content" if provider == "gemini" else "chat"
        if "embed" in row.api:
            operation = "embeddings"
        attributes = {
            "gen_ai.operation.name": operation,
            "gen_ai.provider.name": "gcp.gemini" if provider == "gemini" else provider,
            "gen_ai.conversation.id": row.run,
            "gen_ai.request.model": row.model,
            "gen_ai.usage.input_tokens": usage.prompt,
            "gen_ai.usage.cache_read.input_tokens": usage.cache_read,
            "gen_ai.usage.cache_creation.input_tokens": usage.cache_write + usage.cache_write_long,
            "gen_ai.usage.output_tokens": usage.output,
            "gen_ai.usage.reasoning.output_tokens": usage.reasoning,
            "messor.status": row.status,
        } | ({} if row.cost is None else {"messor.cost_usd": to_usd(row.cost)})
        start = int(row.at * 1e9)
        tracer: Any = self._tracer
        tracer.start_span(f"{operation} {row.model}", attributes=attributes, start_time=start).end(
            start + row.latency_us * 1000
        )


def log(event: str, **fields: object) -> None:
    sys.stderr.write(json.encode({"at": round(time.time(), 3), "event": event, **fields}).decode() + "\n")


def _tracer() -> Any:
    """Exports over OTLP, to wherever the standard `OTEL_*` variables point."""
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise InputError('--otel needs the otel extra: pip install "messor[otel]"') from None
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider.get_tracer("messor")
