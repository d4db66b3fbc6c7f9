"""Makes one value of spellings that differ only by case, spaces or a full stop."""

import re
import unicodedata

import numpy as np
import pyarrow as pa

from flowsift.flows.schema import fold
from flowsift.flows.text import TextColumn
from flowsift.readers import cells, roles

_UNLABELLED = ("", "?", "-", "nan")
# In these, case and dots carry meaning: Zeek's history "Sr" is not "SR".
_LETTER_CODES = re.compile(r"\b(history|flags?|flgs?|dir)\b")


def to_classes(column: pa.Array) -> TextColumn:
    """Each class once, commonest first."""
    return _merge(cells.to_category(column), _UNLABELLED)


def to_feature(name: str, column: pa.Array) -> TextColumn:
    text = cells.to_category(column)
    return text if _LETTER_CODES.search(roles.words(name)) else _merge(text, ())


def spelling_key(text: str) -> str:
    return fold(unicodedata.normalize("NFKC", text)).removesuffix(".")


def _merge(text: TextColumn, missing: tuple[str, ...]) -> TextColumn:
    """The commonest spelling stands for the others, so a consistent file is left as it is."""
    uses = np.bincount(text.codes + 1, minlength=len(text.values) + 1)[1:]
    merged: dict[str, int] = {}
    values: list[str] = []
    codes = np.full(len(text.values) + 1, -1, np.int32)
    for at in np.argsort(-uses, kind="stable").tolist():
        key = spelling_key(text.values[at])
        if uses[at] and key not in missing:
            if key not in merged:
                merged[key] = len(values)
                values.append(text.values[at])
            codes[at] = merged[key]
    return TextColumn(codes[text.codes], values)
