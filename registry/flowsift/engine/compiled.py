"""A model that is ready to run, and its stored form."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from flowsift.engine.forest import Forest
from flowsift.engine.isotonic import Isotonic
from flowsift.engine.model import FLOATS, Array, Model, Probabilities, require
from flowsift.engine.neighbours import Neighbours
from flowsift.engine.network import Network
from flowsift.engine.transforms import Clip, Impute, MinMax, Select, Standardise
from flowsift.engine.vote import Vote
from flowsift.flows.errors import BadInput

FORMAT = 1
MAX_FEATURES = 2**20
MAX_NESTING = 64
CLASSIFIERS = (Forest, Network, Isotonic, Neighbours, Vote)
KINDS = {kind.__name__: kind for kind in (*CLASSIFIERS, Select, Impute, Standardise, MinMax, Clip)}


class Compiled:
    """Immutable, so any number of threads can share one."""

    def __init__(self, model: Model, classes: ArrayLike, n_features: int) -> None:
        self.classes_: Array = np.array(classes)
        self.n_features = n_features
        require(self.classes_.ndim == 1 and self.classes_.size, "it has no list of classes")
        require(0 < n_features <= MAX_FEATURES, f"it must have 1 to {MAX_FEATURES:,} features")
        self._model = model
        self._program = model.prepare(n_features, len(self.classes_))

    def predict_proba(self, X: ArrayLike) -> Probabilities:
        """(flows, features) in any memory order -> float32 (flows, classes), row by row."""
        if type(X) is not np.ndarray or X.dtype not in FLOATS or not X.flags.aligned:
            X = _as_floats(X)
        if X.ndim != 2 or X.shape[1] != self.n_features:
            raise BadInput(f"X must have the shape (flows, {self.n_features}), not {X.shape}")
        return self._program.run(X)

    def predict(self, X: ArrayLike) -> Array:
        """The likeliest class of each flow."""
        labels: Array = self.classes_[self.predict_proba(X).argmax(axis=1)]
        return labels

    def cost(self) -> float:
        """Microseconds a flow at batch 1,024, estimated from the model's size alone."""
        return self._program.cost

    def to_data(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """A JSON-able description, and the C-ordered arrays that it names."""
        arrays: dict[str, Array] = {}
        spec = {
            "format": FORMAT,
            "classes": self.classes_.tolist(),
            "features": self.n_features,
            "model": _describe(self._model, arrays),
        }
        return spec, arrays

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self._model, self.classes_, self.n_features)


def from_data(spec: Mapping[str, Any], arrays: Mapping[str, Array]) -> Compiled:
    """The reverse of `Compiled.to_data`. Raises BadInput unless the kernels can run it safely."""
    require(isinstance(spec, Mapping), "its description is not a mapping")
    if spec.get("format") != FORMAT:
        raise BadInput(f"the model is not in the engine's format {FORMAT}")
    classes, features = _read(list, spec.get("classes"), "classes"), spec.get("features")
    require(all(isinstance(c, str | int | float) for c in classes), "a class is not a plain value")
    model = _build(spec.get("model"), dict(arrays), 0)
    return Compiled(model, classes, _read(int, features, "features"))


def _as_floats(X: ArrayLike) -> Array:
    try:
        array = np.asarray(X)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"it holds {array.dtype}")
        return array.astype(np.float32 if array.dtype == np.float32 else np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise BadInput(f"X must be a table of numbers: {error}") from error


def _describe(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = value.copy()
        return name
    if isinstance(value, tuple):
        return [_describe(item, arrays) for item in value]
    if (kind := type(value).__name__) in KINDS:
        parts = {f.name: _describe(getattr(value, f.name), arrays) for f in fields(value)}
        return {"kind": kind, **parts}
    return value


def _build(spec: Any, unused: dict[str, Array], depth: int) -> Model:
    """Reads each field as the type that its dataclass declares."""

    def read(wanted: Any, value: Any, name: str) -> Any:
        if wanted is Model:
            return _build(value, unused, depth + 1)
        if wanted == Array:
            # Each array serves once, so that a small file cannot ask for a huge model.
            array = unused.pop(_read(str, value, name), None)
            require(isinstance(array, np.ndarray), f'the array for "{name}" is missing')
            return np.array(array, order="C")
        if wanted in (tuple[Model, ...], tuple[Array, ...]):
            return tuple(read(wanted.__args__[0], item, name) for item in _read(list, value, name))
        return _read(wanted, value, name)

    require(depth < MAX_NESTING, "it is nested too deeply")
    name = _read(str, _read(dict, spec, "model").get("kind"), "kind")
    require(name in KINDS, f'"{name[:40]}" is not a kind of model')
    kind: Any = KINDS[name]
    model: Model = kind(*[read(f.type, spec.get(f.name), f.name) for f in fields(kind)])
    return model


def _read(wanted: type, value: Any, name: str) -> Any:
    require(type(value) is wanted, f'"{name}" is not of type {wanted.__name__}')
    return value
