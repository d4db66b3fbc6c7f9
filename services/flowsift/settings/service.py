"""Where the services listen and keep their state: flags, then the environment, then a TOML file."""

import ipaddress
import os
import socket
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    TomlConfigSettingsSource,
)

from flowsift.flows.errors import BadInput, Conflict
from flowsift.settings.home import Home

Port = Annotated[int, Field(ge=0, le=65_535)]


class ServiceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FLOWSIFT_", extra="forbid", frozen=True)

    host: str = "127.0.0.1"
    gateway_port: Port = 8470
    inference_port: Port = 8471
    registry_port: Port = 8472
    database_url: SecretStr | None = None
    allow_plaintext: bool = False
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

    def local_address(self, port: int) -> str:
        """HOST:PORT, as a client on this machine dials it."""
        return join({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host), port)

    def listen(self, service: str) -> socket.socket:
        """The service's socket. Names a port that is taken."""
        if not (self.allow_plaintext or is_loopback(self.host)):
            raise BadInput(
                f"listening on {self.host} would send tokens over the network in the clear. "
                "Set allow_plaintext if something else protects it"
            )
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server((self.host, self.port(service)), family=family)
        except OSError as error:
            raise Conflict(
                f"the {service} cannot listen on port {self.port(service)} of {self.host}: "
                f"{os.strerror(error.errno or 0)}. Choose another with --{service}-port"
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
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{config_file()} is not valid TOML: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f'the setting "{first["loc"][0]}": {first["msg"]}') from None


def join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
