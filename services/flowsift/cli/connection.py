"""How a command finds the services: flags or the environment, else a running `up`."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any

import click

from flowsift.flows.errors import Unauthenticated, Unavailable

if TYPE_CHECKING:
    from flowsift.client import GatewayClient, InferenceClient
    from flowsift.client.transport import Tls
    from flowsift.settings.home import Home

model_option = click.option("--model", "-m", required=True, help="The model's name.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
_PEM = click.Path(exists=True, dir_okay=False)


@dataclass(frozen=True)
class Connection:
    inference_address: str | None = None
    gateway_url: str | None = None
    token: str | None = field(default=None, repr=False)
    tls_ca: str | None = None
    client_cert: str | None = None
    client_key: str | None = None

    @cached_property
    def home(self) -> Home:
        """FLOWSIFT_HOME, or the demo inside it when only that is running."""
        from flowsift.settings.home import Home

        home = Home.default()
        return home.demo if not home.token_file.exists() and home.demo.address("gateway") else home

    def inference(self, probe: str = "") -> InferenceClient:
        from flowsift.client import InferenceClient

        address, token, tls = self._find("inference", self.inference_address)
        return InferenceClient(address, token, probe, tls=tls)

    def gateway(self, timeout: float = 60) -> GatewayClient:
        from flowsift.client import GatewayClient
        from flowsift.client.transport import with_scheme

        url, token, tls = self._find("gateway", self.gateway_url)
        return GatewayClient(with_scheme(url, "http", tls), token, timeout, tls.ca)

    def _find(self, service: str, given: str | None) -> tuple[str, str, Tls]:
        from flowsift.client.transport import Tls

        local = self.home.address(service)
        address = given or local
        if not address:
            raise Unavailable(
                f"no {service} is running for {self.home.path}. Start it with `flowsift up`, "
                f"or name another with --{service} and --token"
            )
        own = self.home.tls(service) if address == local else Tls()
        tls = Tls(self.tls_ca or own.ca, self.client_cert or own.cert, self.client_key or own.key)
        if self.token:
            # The libraries' own refusal would repeat the token.
            if not re.fullmatch(r"[!-~]+", self.token.strip()):
                raise Unauthenticated("the token holds a space, or a character that no token has")
            return address, self.token.strip(), tls
        # The local token goes to the local services only.
        if address != local or not self.home.token_file.exists():
            raise Unauthenticated(f"{address} needs a token: pass --token or set FLOWSIFT_TOKEN")
        return address, self.home.token_file.read_text().strip(), tls


def connection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --inference, --gateway, --token and the TLS files, passed on as `connection`."""

    @click.option(
        "--inference", envvar="FLOWSIFT_INFERENCE", help="Remote inference: HOST:PORT,..."
    )
    @click.option("--gateway", envvar="FLOWSIFT_GATEWAY", help="Remote gateway: its URL.")
    @click.option("--token", envvar="FLOWSIFT_TOKEN", help="Token; FLOWSIFT_TOKEN is safer.")
    @click.option("--tls-ca", envvar="FLOWSIFT_TLS_CA", type=_PEM, help="The servers' private CA.")
    @click.option("--client-cert", envvar="FLOWSIFT_CLIENT_CERT", type=_PEM, help="For mutual TLS.")
    @click.option("--client-key", envvar="FLOWSIFT_CLIENT_KEY", type=_PEM, help="Its key.")
    @wraps(command)
    def connected(**options: Any) -> None:
        ours = ("inference", "gateway", "token", "tls_ca", "client_cert", "client_key")
        command(connection=Connection(*[options.pop(name) for name in ours]), **options)

    return connected
