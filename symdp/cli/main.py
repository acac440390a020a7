"""The ``symdp`` command: finds the subcommands and turns errors into exit statuses."""

import gc
import importlib
import io
import pkgutil
import sys
from typing import Any

import click

from symdp.cli import commands
from symdp.cli.guards import check_arguments
from symdp.cli.render import Status
from symdp.errors import NotCertified, SymdpError
from symdp.inputs.files import watched

# At Python's 700, looking for cycles takes a fifth of the time of reading a long log.
_OBJECTS_PER_COLLECTION = 100_000


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # Loading every command for an unknown name lets click suggest the nearest one.
        names = self.list_commands(ctx)
        for name in [cmd_name] if cmd_name in names else names:
            self.add_command(importlib.import_module(f"{commands.__name__}.{name}").command, name)
        return self.commands.get(cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            check_arguments(command, arguments)
        return name, command, arguments

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with watched():
                return super().invoke(ctx)
        except SymdpError as error:
            click.echo(f"error: {error}", err=True)
            ctx.exit(Status.UNDECIDED if isinstance(error, NotCertified) else Status.BAD_INPUT)
        except BrokenPipeError:
            raise
        except OSError as error:
            click.echo(f"error: {error.filename or 'system'}: {error.strerror or error}.", err=True)
            ctx.exit(Status.BAD_INPUT)
        except KeyboardInterrupt:
            click.echo("interrupted", err=True)
            ctx.exit(Status.INTERRUPTED)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="symdp")
def cli() -> None:
    """Ground truth for privacy mathematics.

    Numbers are read exactly: 0.01, 1e-5 and 256/60000 all work. Exit status: 0 done, 1 refuted or failed,
    2 bad input, 3 undecided.
    """


def main() -> None:
    """Run the command line."""
    # A console that cannot show a Greek letter or a user's label gets an escape, not a crash.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    cli(prog_name="symdp")
