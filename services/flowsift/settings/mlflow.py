"""Which MLflow the services use: the one that MLflow's own variables name, or the embedded one."""

import os

from flowsift.settings.service import ServiceSettings


def is_embedded() -> bool:
    return not os.environ.get("MLFLOW_TRACKING_URI")


def point_at_mlflow(settings: ServiceSettings) -> None:
    """Sets MLflow's variables in this process, which its client and ours both read."""
    if is_embedded():
        for name in [name for name in os.environ if name.startswith("MLFLOW_TRACKING_")]:
            del os.environ[name]
        os.environ.pop("MLFLOW_REGISTRY_URI", None)
        os.environ["MLFLOW_TRACKING_URI"] = settings.address("registry", settings.registry_port)
        os.environ["MLFLOW_TRACKING_TOKEN"] = settings.service_secret
        if settings.tls_ca:
            os.environ["MLFLOW_TRACKING_SERVER_CERT_PATH"] = str(settings.tls_ca)
    # Traffic between local services must not detour through a proxy, token and all.
    bypass = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    local = ["127.0.0.1,localhost,::1", settings.host, settings.public_host]
    os.environ["no_proxy"] = ",".join(filter(None, [bypass, *local]))
    # With the defaults, one call to a server that is down blocks for four minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    # Its lines then pass through our handler, which takes secrets out.
    os.environ.setdefault("MLFLOW_CONFIGURE_LOGGING", "false")
