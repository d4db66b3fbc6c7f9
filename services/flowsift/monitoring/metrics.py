"""The metrics that several services keep. The others are read when Prometheus asks."""

from collections.abc import Callable, Iterable, Mapping

from prometheus_client import REGISTRY, Counter, Gauge, Metric, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

disable_created_metrics()  # type: ignore[no-untyped-call]
FAILED_SIGN_INS = Counter("flowsift_failed_sign_ins", "Requests without a valid token.")
DEPENDENCY_UP = Gauge(
    "flowsift_dependency_up", "Whether the last use of it worked.", ["dependency"]
)


class _AtScrape(Collector):
    def __init__(self, read: Callable[[], Iterable[Metric]]) -> None:
        self._read = read

    def describe(self) -> list[Metric]:
        # Without this, registering would scrape.
        return []

    def collect(self) -> Iterable[Metric]:
        return self._read()


def at_scrape(read: Callable[[], Iterable[Metric]]) -> None:
    REGISTRY.register(_AtScrape(read))


def gauge(name: str, text: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"flowsift_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
