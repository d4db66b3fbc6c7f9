"""A bundle to and from its two files. Loading checks all that the kernels take on trust."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from hashlib import sha256
from typing import Annotated, Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from safetensors import SafetensorError

from flowsift import engine
from flowsift.bundle.encoder import Encoder
from flowsift.bundle.model import Bundle, Member
from flowsift.flows.errors import BadInput
from flowsift.flows.schema import Schema
from flowsift.scoring.novelty import Novelty

FILES = MANIFEST, ARRAYS = "bundle.json", "bundle.safetensors"
FORMAT = "flowsift-bundle/1"

Arrays = Mapping[str, NDArray[Any]]
_Positive = Annotated[float, Field(ge=1e-9, le=1e9)]
_ClassId = Annotated[int, Field(ge=0, lt=2**63)]


class _Member(BaseModel):
    name: str
    weight: _Positive
    model: dict[str, Any]


class _Manifest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: str
    arrays_sha256: str
    features: Schema
    classes: Annotated[list[tuple[_ClassId, str]], Field(min_length=2)]
    commonest: _ClassId
    vocabularies: tuple[tuple[str, ...], ...]
    members: Annotated[list[_Member], Field(min_length=1)]
    sharpness: Annotated[float, Field(ge=0.01, le=10)]
    priors: tuple[_Positive, ...]
    novelty_reach: _Positive


def to_files(bundle: Bundle) -> dict[str, bytes]:
    arrays: dict[str, NDArray[Any]] = {
        "encoder.units": bundle.encoder.units,
        "encoder.pairs": bundle.encoder.pairs,
        "novelty.origin": bundle.novelty.origin,
        "novelty.weights": bundle.novelty.weights,
        "novelty.prototypes": bundle.novelty.prototypes,
    }
    members = []
    for at, member in enumerate(bundle.members):
        spec, own = member.model.to_data()
        arrays |= {f"member{at}.{name}": array for name, array in own.items()}
        members.append({"name": member.name, "weight": member.weight, "model": spec})
    data = safetensors.numpy.save({name: np.asarray(a, order="C") for name, a in arrays.items()})
    manifest = {
        "format": FORMAT,
        "arrays_sha256": sha256(data).hexdigest(),
        "features": asdict(bundle.schema),
        "classes": list(zip(bundle.class_ids, bundle.class_names, strict=True)),
        "commonest": bundle.commonest,
        "vocabularies": bundle.encoder.vocabularies,
        "members": members,
        "sharpness": bundle.sharpness,
        "priors": bundle.priors,
        "novelty_reach": bundle.novelty.reach,
    }
    return {MANIFEST: json.dumps(manifest, indent=1).encode(), ARRAYS: data}


def from_files(files: Mapping[str, bytes]) -> Bundle:
    manifest, arrays = _parse(files)
    schema = manifest.features
    schema.check()
    ids, names = zip(*manifest.classes, strict=True)
    _require(len(set(ids)) == len(ids), "it lists a class twice")
    _require(len(manifest.priors) == len(ids), "its priors do not fit its classes")
    encoder = _encoder(manifest, arrays)
    members = tuple(_member(at, member, arrays) for at, member in enumerate(manifest.members))
    for member in members:
        fits = member.model.n_features <= encoder.width and len(member.model.classes_) == len(ids)
        _require(fits, f'the member "{member.name}" does not fit its features and classes')
    width = encoder.plain_width
    novelty = Novelty(
        _array(arrays, "novelty.origin", np.float32, width),
        _array(arrays, "novelty.weights", np.float32, width),
        _array(arrays, "novelty.prototypes", np.float32, width, None),
        manifest.novelty_reach,
    )
    return Bundle(
        schema,
        ids,
        names,
        manifest.commonest,
        encoder,
        members,
        manifest.sharpness,
        novelty,
        manifest.priors,
    )


def _parse(files: Mapping[str, bytes]) -> tuple[_Manifest, Arrays]:
    for name in FILES:
        _require(name in files, f"{name} is missing")
    try:
        content = json.loads(files[MANIFEST])
        found = content.get("format") if isinstance(content, dict) else None
        _require(found == FORMAT, f'its format is "{found}", and this release reads "{FORMAT}"')
        manifest = _Manifest.model_validate(content)
        intact = sha256(files[ARRAYS]).hexdigest() == manifest.arrays_sha256
        _require(intact, f"{ARRAYS} does not match its checksum")
        return manifest, safetensors.numpy.load(files[ARRAYS])
    except ValidationError as error:
        first = error.errors()[0]
        raise _unusable(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except ValueError, RecursionError:
        raise _unusable(f"{MANIFEST} is not JSON") from None
    except SafetensorError, KeyError:
        raise _unusable(f"{ARRAYS} is not a safetensors file of NumPy arrays") from None


def _encoder(manifest: _Manifest, arrays: Arrays) -> Encoder:
    numbers = len(manifest.features.numbers)
    units = _array(arrays, "encoder.units", np.float32, None)
    pairs = _array(arrays, "encoder.pairs", np.int32, None, 2)
    _require(len(units) in (0, numbers) and (units > 1e-30).all(), "its units do not fit")
    _require(((pairs >= 0) & (pairs < numbers)).all(), "a ratio names a feature that it lacks")
    fits = len(manifest.vocabularies) == len(manifest.features.categories)
    _require(fits, "its vocabularies do not fit its categories")
    return Encoder(numbers, units, manifest.vocabularies, pairs)


def _member(at: int, member: _Member, arrays: Arrays) -> Member:
    prefix = f"member{at}."
    own = {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
    return Member(member.name, member.weight, engine.from_data(member.model, own))


def _array(arrays: Arrays, name: str, dtype: type, *shape: int | None) -> NDArray[Any]:
    _require(name in arrays, f"the array {name} is missing")
    array = arrays[name]
    fits = array.dtype == dtype and array.ndim == len(shape)
    fits = fits and all(want in (None, have) for want, have in zip(shape, array.shape, strict=True))
    _require(fits and np.isfinite(array).all(), f"the array {name} has a wrong shape or value")
    return array


def _require(condition: object, cause: str) -> None:
    if not condition:
        raise _unusable(cause)


def _unusable(cause: str) -> BadInput:
    return BadInput(f"this is no usable flowsift bundle: {cause}")
