"""One process's figures for Prometheus. No label holds anything that a caller chose."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from heatproof.engine.pool import Pool
from heatproof.store.errors import StoreError
from heatproof.store.store import Store

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_TROUBLES = ("taken_over", "lease_lost", "database", "cloud", "crash")
_BUCKETS_S = (0.01, 0.05, 0.25, 1, 5, 30)


class Metrics(Collector):
    def __init__(self, store: Store, pool: Pool) -> None:
        self._store, self._pool = store, pool
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(self)
        labels = ["method", "route"]
        self._requests = Counter(
            "heatproof_requests", "Requests answered.", [*labels, "status"], registry=registry
        )
        self._durations = Histogram(
            "heatproof_request_seconds",
            "Time to answer a request.",
            labels,
            buckets=_BUCKETS_S,
            registry=registry,
        )

    def count(self, method: str, route: str, status: int, seconds: float) -> None:
        method = method if method in _METHODS else "other"
        self._requests.labels(method, route, status).inc()
        self._durations.labels(method, route).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        pool, busy = self._pool, len(self._pool.busy())
        try:
            engines: int | None = len(self._store.engines.up(self._store.now()))
        except StoreError:
            engines = None
        yield GaugeMetricFamily(
            "heatproof_database_up", "Whether the database answers.", float(engines is not None)
        )
        if engines is not None:
            yield GaugeMetricFamily("heatproof_engines", "Engines that are up.", engines)
        stacks = GaugeMetricFamily("heatproof_stacks", "This engine's stacks.", labels=["state"])
        stacks.add_metric(["active"], busy)
        stacks.add_metric(["waiting"], pool.held - busy)
        stacks.add_metric(["queued"], pool.queued.total())
        ended = CounterMetricFamily("heatproof_operations", "Operations ended.", labels=["status"])
        for status in pool.tally.keys() - set(_TROUBLES):
            ended.add_metric([status], pool.tally[status])
        troubles = CounterMetricFamily(
            "heatproof_interruptions", "Work on a stack that was broken off.", labels=["cause"]
        )
        for cause in _TROUBLES:
            troubles.add_metric([cause], pool.tally[cause])
        yield from (stacks, ended, troubles)
