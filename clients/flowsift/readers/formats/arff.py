"""Weka's ARFF: declared attributes, then comma-separated rows."""

import re

from flowsift.flows.errors import BadInput
from flowsift.readers.block import Origin, check_width, distinct_names
from flowsift.readers.formats.delimited import Delimited
from flowsift.readers.formats.parser import SAMPLE_LINES, Head

# A spreadsheet pads these lines with commas, and may quote them.
_ATTRIBUTE = re.compile(r"""(?i)[\s"]*@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(\{|\w+)""")
_KINDS = {"numeric": "number", "real": "number", "integer": "number", "{": "category"}


def detect(head: Head) -> Delimited | None:
    meant = (line for line in head.lines if line.strip(", \t") and line.lstrip()[0] not in "%`")
    if not re.match(r'(?i)[\s"]*@(relation|attribute)\b', next(meant, "")):
        return None
    starts = (at for at, line in enumerate(head.lines) if re.match(r"(?i)\s*@data\b", line))
    if (start := next(starts, None)) is None:
        raise BadInput(f"{head.file} starts like ARFF, but has no @data line")
    declared = [found for line in head.lines[:start] if (found := _ATTRIBUTE.match(line))]
    if not declared:
        raise BadInput(f"{head.file} starts like ARFF, but has no @attribute line")
    check_width(head.file, len(declared))
    names = distinct_names(found[1] for found in declared)
    kinds = {
        name: kind
        for name, found in zip(names, declared, strict=True)
        if (kind := _KINDS.get(found[2].lower()))
    }
    sample = "\n".join(head.lines[start + 1 : start + SAMPLE_LINES])
    if re.search(r"^\s*\{", sample, re.MULTILINE):
        raise BadInput(f"{head.file} is sparse ARFF: save it with every value written out")
    # By Weka's convention the last attribute is the class.
    label = names[-1] if kinds.get(names[-1]) == "category" else None
    return Delimited(
        Origin(head.file, "arff", kinds=kinds, label=label),
        names,
        frozenset(n for n in names if kinds.get(n) == "number" and not head.is_text(n)),
        head.size_of(start + 1),
        delimiter="\t" if sample.count("\t") > sample.count(",") else ",",
        quote='"' if sample.count('"') > sample.count("'") else "'",
        unset=("?", ""),
        skip=r"^\s*%|^```",
    )
