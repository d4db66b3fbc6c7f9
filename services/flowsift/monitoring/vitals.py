"""Whether this process can do its work."""

import logging
from collections.abc import Callable

from flowsift.monitoring.metrics import DEPENDENCY_UP

log = logging.getLogger(__name__)


class Vitals:
    def __init__(self) -> None:
        self.is_ready: Callable[[], bool] = lambda: False
        self.problems: dict[str, str | None] = {}

    def note(self, dependency: str, problem: str | None) -> None:
        """Logs an outage when it starts and when it ends."""
        before, self.problems[dependency] = self.problems.get(dependency), problem
        DEPENDENCY_UP.labels(dependency).set(problem is None)
        if problem and not before and self.is_ready():
            log.warning("%s", problem)
        elif before and not problem and self.is_ready():
            log.info("the %s is back", dependency)


VITALS = Vitals()
