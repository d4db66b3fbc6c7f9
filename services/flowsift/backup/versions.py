"""Versions to and from MLflow, each with its run's files, parameters and metrics."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from mlflow.artifacts import download_artifacts

from flowsift.flows.errors import Conflict
from flowsift.registry.publish import connected, register


def dump(name: str, version: int, archive: ZipFile) -> None:
    with connected() as client, TemporaryDirectory() as scratch:
        found = client.get_model_version(name, str(version))
        about: dict[str, object] = {"tags": found.tags, "description": found.description}
        about |= {"params": {}, "metrics": {}}
        if found.run_id and str(found.source).endswith(f"{found.run_id}/artifacts/model"):
            data = client.get_run(found.run_id).data
            about |= {"params": data.params, "metrics": data.metrics}
            client.download_artifacts(found.run_id, "", scratch)
        else:
            # Ops registered it by hand, from files that may be anywhere.
            download_artifacts(f"models:/{name}/{version}", dst_path=f"{scratch}/model")
        folder = _folder(name, version)
        archive.writestr(f"{folder}.json", json.dumps(about))
        for file in filter(Path.is_file, Path(scratch).rglob("*")):
            archive.write(file, f"{folder}/{file.relative_to(scratch)}")


def load(name: str, versions: list[int], archive: ZipFile) -> dict[int, str]:
    """Registers those that MLflow lacks, under their old numbers. Returns each one's run."""
    with connected() as client:
        runs: dict[int, str] = {}
        token = None
        while True:
            page = client.search_model_versions(f"name = '{name}'", 1_000, page_token=token)
            runs |= {int(found.version): found.run_id or "" for found in page}
            if not (token := page.token):
                break
        for version in versions:
            # One that is missing below the newest was deleted, and its number cannot be had again.
            if version < max(runs, default=0) or version in runs:
                continue
            folder = _folder(name, version)
            about = json.loads(archive.read(f"{folder}.json"))
            with TemporaryDirectory() as scratch:
                files = [file for file in archive.namelist() if file.startswith(f"{folder}/")]
                archive.extractall(scratch, files)
                logged = about["params"], about["metrics"], about["tags"]
                number, runs[version] = register(
                    client, name, Path(scratch, folder), *logged, version - 1
                )
            if number != version:
                client.delete_model_version(name, str(number))
                raise Conflict(f'MLflow has already used the number {version} of "{name}"')
            client.update_model_version(name, str(version), about["description"] or "restored")
    return runs


def _folder(name: str, version: int) -> str:
    return f"versions/{name}/{version}"
