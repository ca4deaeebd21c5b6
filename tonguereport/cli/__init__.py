"""The command line: parse, call, print. Commands import lazily, so that `--help` is quick."""

import io
import sys
from typing import Any

import click

from tonguereport import __version__
from tonguereport.cli import archive_changes
from tonguereport.cli.archive import archive
from tonguereport.cli.clinic import doctor, init, run
from tonguereport.cli.common import translator
from tonguereport.cli.pacs import send
from tonguereport.cli.research import evaluate, explain, train
from tonguereport.cli.station import serve, users
from tonguereport.common.errors import TongueReportError, UsageError
from tonguereport.common.tuning import tune_process

for command in (*archive_changes.COMMANDS, send):
    archive.add_command(command)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """The one place where errors become messages: click exits with 2 for wrong usage, and 1 for the rest."""
        try:
            return super().invoke(ctx)
        except UsageError as error:
            raise click.UsageError(error.said(translator())) from error
        except BrokenPipeError:
            raise  # Click ends quietly when the reader of a pipe has gone.
        except TongueReportError as error:
            raise click.ClickException(error.said(translator())) from error
        except OSError as error:
            raise click.ClickException(str(error)) from error


@click.group(
    cls=_Commands,
    commands=[run, serve, users, init, doctor, archive, train, evaluate, explain],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="tonguereport")
def main() -> None:
    """Explained tooth-mark reports from tongue photos. Decision support, not a medical device."""
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A log in a Western code page must not fail on a name.
