"""How a command finds the services: flags or the environment, else a running `up`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any

import click

from flowsift.flows.errors import Unauthenticated, Unavailable

if TYPE_CHECKING:
    from flowsift.client import GatewayClient, InferenceClient
    from flowsift.settings.home import Home

model_option = click.option("--model", "-m", required=True, help="The model's name.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")


@dataclass(frozen=True)
class Connection:
    inference_address: str | None = None
    gateway_url: str | None = None
    token: str | None = None

    @cached_property
    def home(self) -> "Home":
        """FLOWSIFT_HOME, or the demo inside it when only that is running."""
        from flowsift.settings.home import Home

        home = Home.default()
        return home.demo if not home.token_file.exists() and home.demo.address("gateway") else home

    def inference(self, probe: str = "") -> "InferenceClient":
        from flowsift.client import InferenceClient

        return InferenceClient(*self._find("inference", self.inference_address), probe)

    def gateway(self, timeout: float = 60) -> "GatewayClient":
        from flowsift.client import GatewayClient

        url, token = self._find("gateway", self.gateway_url)
        return GatewayClient(url if "://" in url else f"http://{url}", token, timeout)

    def _find(self, service: str, given: str | None) -> tuple[str, str]:
        local = self.home.address(service)
        address = given or local
        if not address:
            raise Unavailable(
                f"no {service} is running for {self.home.path}. Start it with `flowsift up`, "
                f"or name another with --{service} and --token"
            )
        if self.token:
            return address, self.token.strip()
        # The local token goes to the local services only.
        if address != local or not self.home.token_file.exists():
            raise Unauthenticated(f"{address} needs a token: pass --token or set FLOWSIFT_TOKEN")
        return address, self.home.token_file.read_text().strip()


def connection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --inference, --gateway and --token, and passes them on as `connection`."""

    @click.option("--inference", envvar="FLOWSIFT_INFERENCE", help="Remote inference: HOST:PORT.")
    @click.option("--gateway", envvar="FLOWSIFT_GATEWAY", help="Remote gateway: its URL.")
    @click.option("--token", envvar="FLOWSIFT_TOKEN", help="Token; FLOWSIFT_TOKEN is safer.")
    @wraps(command)
    def connected(inference: str | None, gateway: str | None, token: str | None, **kw: Any) -> None:
        command(connection=Connection(inference, gateway, token), **kw)

    return connected
