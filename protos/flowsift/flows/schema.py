"""Which features a model sees, and who measured them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from flowsift.flows.errors import BadInput, Conflict, TooLarge

MAX_COLUMNS = 2_000
MAX_NAME_LENGTH = 200


def fold(name: str) -> str:
    """The form in which names of columns and classes are compared."""
    return name.strip().casefold()


@dataclass(frozen=True)
class Schema:
    numbers: tuple[str, ...]
    categories: tuple[str, ...] = ()
    exporter: str = ""
    feature_set: str = ""

    @staticmethod
    def of(kinds: Mapping[str, str], exporter: str = "", feature_set: str = "") -> Schema:
        """From each feature's kind: "number" or "category"."""
        numbers = tuple(name for name, kind in kinds.items() if kind == "number")
        categories = tuple(name for name, kind in kinds.items() if kind != "number")
        return Schema(numbers, categories, exporter, feature_set)

    @property
    def names(self) -> tuple[str, ...]:
        return self.numbers + self.categories

    @property
    def kinds(self) -> dict[str, str]:
        return dict.fromkeys(self.numbers, "number") | dict.fromkeys(self.categories, "category")

    def check(self) -> None:
        """Refuse a schema that no model could have."""
        if not self.names:
            raise BadInput("a model needs at least one feature")
        if len(self.names) > MAX_COLUMNS:
            raise TooLarge(f"{len(self.names):,} features are past the limit of {MAX_COLUMNS:,}")
        for name in (*self.names, self.exporter, self.feature_set):
            if len(name) > MAX_NAME_LENGTH:
                raise TooLarge(f'"{name[:40]}..." is longer than {MAX_NAME_LENGTH} characters')
        name, uses = Counter(map(fold, self.names)).most_common(1)[0]
        if uses > 1:
            raise BadInput(f'the feature "{name}" is named twice')

    def positions_in(self, offered: Schema) -> list[int]:
        """Where each of these features stands in `offered.names`. Refuses flows that do not fit."""
        if self.exporter and offered.exporter:
            if self.exporter != offered.exporter:
                raise Conflict(
                    f"the model takes flows from {self.exporter}, and these are from "
                    f"{offered.exporter}. Exporters count differently: give each its own model"
                )
            if self.feature_set != offered.feature_set:
                raise Conflict(
                    f'the model takes the feature set "{self.feature_set}", and these flows have '
                    f'"{offered.feature_set}"'
                )
        position = {fold(name): at for at, name in enumerate(offered.names)}
        if len(position) < len(offered.names):
            offered.check()
        if absent := [name for name in self.names if fold(name) not in position]:
            listed = ", ".join(f'"{name}"' for name in absent[:5])
            more = f" and {len(absent) - 5} more" if len(absent) > 5 else ""
            plural = "s" if len(absent) > 1 else ""
            raise BadInput(
                f"the model needs the feature{plural} {listed}{more}, which these flows lack"
            )
        return [position[fold(name)] for name in self.names]
