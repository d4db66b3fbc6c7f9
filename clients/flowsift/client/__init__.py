"""The Python SDK: `InferenceClient` for Predict, and `GatewayClient` for reviews, labels and ops.

Each is imported on first use, so that a probe does not pay for the other's libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flowsift.client.gateway import GatewayClient
    from flowsift.client.inference import InferenceClient, ModelInfo

__all__ = ["GatewayClient", "InferenceClient", "ModelInfo"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    file = "gateway" if name == "GatewayClient" else "inference"
    return getattr(import_module(f"{__name__}.{file}"), name)
