"""Where the services listen and keep their state: flags, then the environment, then a TOML file."""

import os
import socket
import ssl
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, FilePath, SecretStr, ValidationError
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    TomlConfigSettingsSource,
)

from flowsift.client.transport import Tls, is_loopback
from flowsift.flows.errors import BadInput, Conflict
from flowsift.settings.home import Home

Port = Annotated[int, Field(ge=0, le=65_535)]
# Absolute, because commands that run in other folders are told of these files.
File = Annotated[FilePath, AfterValidator(Path.absolute)]
Secret = Annotated[SecretStr, Field(min_length=32)]


class ServiceSettings(BaseSettings):
    """docs/operations.md describes each."""

    model_config = SettingsConfigDict(
        env_prefix="FLOWSIFT_", env_ignore_empty=True, extra="forbid", frozen=True
    )

    host: str = "127.0.0.1"
    public_host: str | None = None
    gateway_port: Port = 8470
    inference_port: Port = 8471
    registry_port: Port = 8472
    monitor_port: Annotated[int, Field(ge=1, le=65_000)] | None = None
    database_url: SecretStr | None = None
    artifacts_url: Annotated[str, Field(pattern=r"^s3://[^@]+$")] | None = None
    ops_token: Secret | None = None
    registry_secret: Secret | None = None
    tls_cert: File | None = None
    tls_key: File | None = None
    tls_ca: File | None = None
    probe_ca: File | None = None
    client_cert: File | None = None
    client_key: File | None = None
    allow_plaintext: bool = False
    workers: int = Field(1, ge=1, le=256)
    max_calls: int = Field(64, ge=1, le=4_096)
    max_streams: int = Field(256, ge=1, le=4_096)
    drain_seconds: float = Field(5, ge=0, le=600)
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    preset: Literal["default", "heal", "dietz"] = "default"

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, TomlConfigSettingsSource(cls, config_file())

    @property
    def home(self) -> Home:
        return Home.default()

    @property
    def database(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return f"sqlite:///{self.home.folder('data') / 'flowsift.db'}"

    @property
    def service_secret(self) -> str:
        """What the other services show to the embedded MLflow."""
        given = self.registry_secret
        return given.get_secret_value() if given else self.home.registry_secret()

    def as_environment(self) -> dict[str, str]:
        """Hands these settings to a child process."""
        return {
            f"FLOWSIFT_{key.upper()}": str(
                value.get_secret_value() if isinstance(value, SecretStr) else value
            )
            for key, value in self
            if value is not None
        }

    def port(self, service: str) -> int:
        port: int = getattr(self, f"{service}_port")
        return port

    def address(self, service: str, port: int) -> str:
        """As a client on this machine dials it."""
        host = self.public_host or {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        scheme = ("grpc" if service == "inference" else "http") + ("s" if self.tls_cert else "")
        # Other gRPC tools take no scheme, so it is left out where ours would guess it.
        if scheme == "grpc" and is_loopback(host):
            return join(host, port)
        return f"{scheme}://{join(host, port)}"

    @contextmanager
    def announce(self, service: str, port: int) -> Iterator[str]:
        """Lets the commands on this machine find the service."""
        files = (self.tls_ca, self.client_cert, self.client_key)
        address = self.address(service, port)
        with self.home.announce(service, address, Tls(*(str(f) if f else None for f in files))):
            yield address

    def listen(self, service: str) -> socket.socket:
        """The service's socket. Names a port that is taken."""
        # No secret crosses the monitor's port.
        if service != "monitor":
            self._check_tls()
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server(
                (self.host, self.port(service)), family=family, backlog=2_048
            )
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            raise Conflict(
                f"the {service} cannot listen on port {self.port(service)} of {self.host}: "
                f"{cause}. Choose another with --{service}-port"
            ) from None

    def _check_tls(self) -> None:
        if not self.tls_cert:
            if self.tls_key or self.probe_ca:
                raise BadInput("tls_key and probe_ca need tls_cert")
            if not (self.allow_plaintext or is_loopback(self.host)):
                raise BadInput(
                    f"listening on {self.host} would send tokens over the network in the clear. "
                    "Set tls_cert and tls_key, or allow_plaintext if something else protects it"
                )
            return
        # gRPC would only say that it failed to bind.
        try:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.probe_ca)
            context.load_cert_chain(self.tls_cert, self.tls_key, password="")
        except OSError as error:
            raise BadInput(
                "tls_cert and probe_ca must be PEM certificates, and tls_key the unencrypted key "
                f"of tls_cert: {error}"
            ) from None


def config_file() -> Path:
    return Path(os.environ.get("FLOWSIFT_CONFIG") or Home.default().path / "flowsift.toml")


def load(config: str | None = None, **flags: Any) -> ServiceSettings:
    if config:
        os.environ["FLOWSIFT_CONFIG"] = str(Path(config).resolve())
    if os.environ.get("FLOWSIFT_CONFIG") and not config_file().is_file():
        raise BadInput(f"there is no settings file {config_file()}")
    try:
        return ServiceSettings(**{key: value for key, value in flags.items() if value is not None})
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise BadInput(f"{config_file()} is not valid TOML: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f'the setting "{first["loc"][0]}": {first["msg"]}') from None


def join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
