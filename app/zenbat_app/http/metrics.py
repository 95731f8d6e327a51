"""Prometheus metrics and the access log. A label is a route, a registered id or a status: no caller can invent one."""

import logging
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from zenbat_app.http.config import ServerConfig

logger = logging.getLogger("zenbat.access")

BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    """With several workers, PROMETHEUS_MULTIPROC_DIR names `config.run_dir` and the values live in files there."""

    def __init__(self, config: ServerConfig) -> None:
        self._access_log = config.access_log
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = own = CollectorRegistry()
        requests = Counter("zenbat_requests", "Requests answered.", ["route", "model", "status"], registry=own)
        sizes = Counter("zenbat_request_bytes", "Bytes of request bodies.", ["route", "model"], registry=own)
        times = Histogram(
            "zenbat_request_duration_seconds", "Time from headers to reply.", ["route"], buckets=BUCKETS, registry=own
        )
        if config.run_dir:
            self._registry = CollectorRegistry()
            MultiProcessCollector(self._registry, str(config.run_dir))  # type: ignore[no-untyped-call]
        # Looking labels up costs more than the rest of a record.
        self._series = cache(
            lambda route, model, status: (
                requests.labels(route, model, status),
                sizes.labels(route, model),
                times.labels(route),
            )
        )

    def record(self, route: str, model: str, status: int, size: int, seconds: float) -> None:
        requests, sizes, times = self._series(route, model, status)
        requests.inc()
        sizes.inc(size)
        times.observe(seconds)
        if self._access_log:
            fields = {"route": route, "model": model, "status": status, "bytes": size, "seconds": round(seconds, 6)}
            logger.info("request", extra=fields)

    def text(self) -> bytes:
        return generate_latest(self._registry)
