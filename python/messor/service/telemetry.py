"""Metrics, logs and spans. None of them holds a prompt or a key."""

import math
import sys
import time
from bisect import bisect_left
from collections import Counter
from typing import Any

from msgspec import json

from messor.errors import InputError
from messor.money import to_usd
from messor.spend.ledger import Row

# Callers choose model names, so the number of series has to be capped.
_MAX_MODELS = 200
BUCKET_SECONDS = (0.1, 0.5, 1, 2, 5, 10, 30, 60, 300, math.inf)


class Telemetry:
    """Keeps plain tallies, read out on a scrape: Prometheus's own counters take a lock on every request."""

    def __init__(self, quiet: bool, otel: bool) -> None:
        self.requests: Counter[tuple[str, int]] = Counter()
        self.calls: Counter[tuple[str, str]] = Counter()
        self.tokens: Counter[tuple[str, str]] = Counter()
        self.cost: Counter[str] = Counter()
        self.baseline: Counter[str] = Counter()
        self.calls_by_seconds, self.seconds = [0] * len(BUCKET_SECONDS), 0.0
        self._quiet = quiet
        self._tracer = _tracer() if otel else None

    def note_call(self, row: Row) -> None:
        model = row.model if row.model in self.cost or len(self.cost) < _MAX_MODELS else "other"
        self.calls[model, row.status] += 1
        self.tokens[model, "input"] += row.usage.prompt
        self.tokens[model, "output"] += row.usage.output
        self.cost[model] += row.cost or 0
        self.baseline[model] += row.baseline or 0
        if row.status not in ("cached", "refused"):
            self.calls_by_seconds[bisect_left(BUCKET_SECONDS, row.latency_us / 1e6)] += 1
            self.seconds += row.latency_us / 1e6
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
