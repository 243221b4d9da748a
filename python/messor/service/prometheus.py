"""The tallies in Prometheus's format. Its client takes 8 MB, so this is imported on the first scrape."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from messor.money import to_usd
from messor.service.telemetry import BUCKET_SECONDS, Telemetry


class Scrape(Collector):
    def __init__(self, telemetry: Telemetry) -> None:
        self._tallies = telemetry

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        tallies = self._tallies
        yield _counter("messor_http_requests", "Requests answered", ["route", "status"], tallies.requests)
        yield _counter("messor_calls", "Model calls", ["model", "status"], tallies.calls)
        yield _counter("messor_tokens", "Tokens billed", ["model", "kind"], tallies.tokens)
        yield _dollars("messor_cost_usd", "Dollars spent", tallies.cost)
        yield _dollars(
            "messor_baseline_usd",
            "Dollars that the same calls would have cost without Messor",
            tallies.baseline,
        )
        buckets = zip(map(floatToGoString, BUCKET_SECONDS), accumulate(tallies.calls_by_seconds), strict=True)
        yield HistogramMetricFamily(
            "messor_call_seconds", "Time that providers took", list(buckets), tallies.seconds
        )


def _counter(name: str, description: str, labels: list[str], counts: Mapping[Any, float]) -> Metric:
    family = CounterMetricFamily(name, description, labels=labels)
    for values, count in counts.items():
        family.add_metric(list(map(str, values)), count)
    return family


def _dollars(name: str, description: str, nanos: Mapping[str, int]) -> Metric:
    return _counter(name, description, ["model"], {(model,): to_usd(total) for model, total in nanos.items()})
