"""The table of commands, and the one place where errors become messages and exit codes."""

import os
import sys
from importlib import import_module

import click

from flowsift.flows.errors import FlowsiftError

# Command -> the file in this package that defines it.
COMMANDS = {
    "demo": "demo",
    "up": "services",
    "serve": "services",
    "status": "status",
    "inspect": "inspect",
    "import": "labels",
    "export": "labels",
    "probe": "probe",
    "alerts": "alerts",
    "suppress": "alerts",
    "match": "alerts",
    "train": "versions",
    "history": "versions",
    "promote": "versions",
    "rollback": "versions",
    "pause": "versions",
    "resume": "versions",
    "configure": "models",
    "revoke": "models",
    "token": "tokens",
    "audit": "tokens",
    "backup": "backup",
    "restore": "backup",
    "label-studio": "label_studio",
    "replay": "replay",
    "study": "study",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"flowsift.cli.{COMMANDS[cmd_name]}")
        commands = (c for c in vars(module).values() if isinstance(c, click.Command))
        return next(command for command in commands if command.name == cmd_name)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="flowsift")
def flowsift() -> None:
    """Classify network flows, ask an analyst about the few that teach most, and retrain."""


def main() -> None:
    # Set before anything imports MLflow, which otherwise phones home.
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
    try:
        flowsift(prog_name="flowsift")
    except FlowsiftError as error:
        sys.exit(f"error: {error}")
