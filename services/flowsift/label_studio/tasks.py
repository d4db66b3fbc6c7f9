"""A model as a labelling config, and a review as a task."""

from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, indent, tostring

from flowsift.client.label_studio import CLASS, NOTE, REVIEW
from flowsift.client.resources import Class, Review

MODEL_VERSION = "flowsift"
"""Label Studio shows only the predictions of the one version that a project names."""


def config(classes: Sequence[Class], earlier: str | None = None) -> str:
    """Choices of the earlier config stay: Label Studio will not drop one that has been used."""
    view = Element("View")
    SubElement(view, "Header", value="$flow")
    SubElement(view, "Text", name="why", value="$why")
    attributes = {"toName": "why", "choice": "single-radio", "showInline": "true"}
    choices = SubElement(view, "Choices", attributes, name=CLASS, required="true")
    # A value with a dollar sign would be read as the name of a task's field.
    names = {_alias(each): each.name.replace("$", "\N{FULLWIDTH DOLLAR SIGN}") for each in classes}
    for old in fromstring(earlier or "<View/>").iter("Choice"):
        if alias := old.get("alias"):
            names.setdefault(alias, f"{old.get('value', '').removesuffix(' (merged)')} (merged)")
    for alias, name in names.items():
        SubElement(choices, "Choice", value=name, alias=alias)
    SubElement(view, "TextArea", name=NOTE, toName="why", placeholder="Note", maxSubmissions="1")
    SubElement(view, "Table", name="values", value="$values")
    indent(view)
    return tostring(view, "unicode")


def task(review: Review, classes: Sequence[Class]) -> dict[str, Any]:
    """A blind review has no suggestion, and so no prediction."""
    flow, ends, hint = review.flow, review.flow.endpoints, review.suggestion
    source = ":".join(filter(None, [ends.source or "?", ends.source_port]))
    destination = ":".join(filter(None, [ends.destination or "?", ends.destination_port]))
    data = {
        REVIEW: review.id,
        "flow": f"{source} → {destination}" if ends.source else f"Flow {flow.id}",
        "why": f"Chosen as: {review.reason}. Flows that it stands for: {review.count:,}."
        + (f" Suggested: {hint.label}, {hint.probabilities[hint.label]:.0%}." if hint else ""),
        "values": {
            name: "missing" if value is None else value
            for name, value in {**flow.context, **flow.features}.items()
        },
    }
    predictions = [
        {
            "model_version": MODEL_VERSION,
            "score": hint.probabilities[hint.label],
            "result": [
                {"from_name": CLASS, "to_name": "why", "type": "choices"}
                | {"value": {"choices": [_alias(each)]}}
            ],
        }
        for each in classes
        if hint and hint.label == each.name
    ]
    return {"data": data, "predictions": predictions}


def _alias(each: Class) -> str:
    return f"class-{each.id}"
