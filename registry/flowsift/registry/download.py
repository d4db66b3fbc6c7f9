"""Gets a version's bundle out of MLflow."""

from flowsift.bundle import FILES, Bundle, from_files
from flowsift.flows.errors import BadInput
from flowsift.flows.schema import Schema
from flowsift.registry.rest import Registry


def download(registry: Registry, name: str, version: int) -> dict[str, bytes]:
    return {file: registry.bundle_file(name, version, file) for file in FILES}


def checked(files: dict[str, bytes], schema: Schema) -> Bundle:
    """Refuses a bundle that is damaged, or was made for other features."""
    bundle = from_files(files)
    if bundle.schema != schema:
        raise BadInput("it was trained on other features than the model has")
    return bundle
