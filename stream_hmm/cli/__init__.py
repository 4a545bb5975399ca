"""The `stream-hmm` command. Each command imports its work when it runs, so that help is quick."""

from importlib import import_module
from typing import Any

import click

from stream_hmm.cli.text import log_to_stderr
from stream_hmm.errors import InputError
from stream_hmm.text import printable

_COMMANDS = (
    *("demo", "replay", "train", "evaluate", "threshold"),
    *("run", "publish", "subscribe", "redrive", "dashboard", "verdicts"),
    *("inspect", "simulate", "study", "schema"),
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click exits quietly, as after `| head`.
        except (InputError, OSError) as error:
            raise click.ClickException(printable(str(error))) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="stream-hmm")
def main() -> None:
    """Hidden Markov monitors for conversation threads and search sessions.

    MONITOR is `rumours`, `search` or the path of a TOML file. PATH is a file, a folder or `-`.
    """
    log_to_stderr()
