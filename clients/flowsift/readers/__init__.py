"""Reads tables and sensors' logs as flows, and works out what each column is for.

`formats` turn bytes into named columns, and `exporters` know what one sensor's columns mean.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flowsift.readers.table import FlowTable, read_flows

__all__ = ["FlowTable", "read_flows"]


def __getattr__(name: str) -> Any:
    # On demand, so that a service can import `roles` without pyarrow.
    if name in __all__:
        return getattr(import_module("flowsift.readers.table"), name)
    raise AttributeError(name)
