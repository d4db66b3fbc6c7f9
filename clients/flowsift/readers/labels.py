"""A label column as classes."""

import unicodedata

import numpy as np
import pyarrow as pa

from flowsift.flows.schema import fold
from flowsift.flows.text import TextColumn
from flowsift.readers import cells

_UNLABELLED = ("", "?", "-", "nan")


def to_classes(column: pa.Array) -> TextColumn:
    """Spellings that differ by case, spaces or a full stop are one class, under the commonest."""
    text = cells.to_category(column)
    uses = np.bincount(text.codes + 1, minlength=len(text.values) + 1)[1:]
    classes: dict[str, int] = {}
    names: list[str] = []
    codes = np.full(len(text.values) + 1, -1, np.int32)
    for at in np.argsort(-uses, kind="stable").tolist():
        key = fold(unicodedata.normalize("NFKC", text.values[at])).rstrip(".")
        if uses[at] and key not in _UNLABELLED:
            if key not in classes:
                classes[key] = len(names)
                names.append(text.values[at])
            codes[at] = classes[key]
    return TextColumn(codes[text.codes], names)
