"""The review station's commands: serve, and users."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from tonguereport.cli import common
from tonguereport.cli.common import PATH, echo
from tonguereport.common.errors import UsageError
from tonguereport.common.messages import Translator
from tonguereport.records import Note
lazy from tonguereport.clinic import accounts
lazy from tonguereport.common.settings import options_from
lazy from tonguereport.web import server

_ROLE = click.Choice(["assistant", "physician", "administrator"])


@click.command()
@click.argument("photos", type=PATH, required=False)
@common.archive_option
@click.option("--out", type=PATH, help="Where reports go [reports].")
@click.option("--host", metavar="ADDRESS", help="Where to listen; any other address speaks HTTPS [127.0.0.1].")
@click.option("--port", type=click.IntRange(0, 65535), help="The port; 0 takes a free one [8750].")
@common.lang_option
@common.model_option
@common.device_option
@common.settings_option
def serve(settings: Path | None, **given: Any) -> None:
    """Watch the folder PHOTOS, and serve the station where physicians review and sign."""
    options = options_from(settings, **given)
    if not (options.photos and options.archive):
        raise UsageError(Note("error.serve_needs"))
    server.serve(Path(options.photos), options, echo)


@click.group()
def users() -> None:
    """Manage the station's accounts. A password is asked for, or read from standard input."""


def _command(name: str) -> Callable[[Callable[..., None]], click.Command]:
    return lambda function: users.command(name)(
        common.archive_option(common.lang_option(common.settings_option(function)))
    )


@_command("add")
@click.argument("login")
@click.option("--role", type=_ROLE, required=True, help="What the account may do. Only a physician signs.")
@click.option("--name", help="The name that reports and the log show [LOGIN].")
def add(login: str, role: str, name: str | None, **where: Any) -> None:
    """Add an account."""
    with common.opened("create", **where) as clinic:
        say = Translator(clinic.options.lang)
        account = accounts.add(clinic, common.user(), login, name or login, role, _password(say))
    echo(say("admin.added", name=account.name))


@_command("list")
def list_accounts(**where: Any) -> None:
    """List the accounts."""
    with common.opened("read", **where) as clinic:
        say = Translator(clinic.options.lang)
        for account in accounts.everyone(clinic):
            state = "" if account.enabled else f"  ({say('admin.disabled')})"
            echo(f"{account.login:20}  {say(f'role.{account.role}'):14}  {account.name}{state}")


@_command("password")
@click.argument("login")
def password(login: str, **where: Any) -> None:
    """Set a new password, and end the account's sessions."""
    with common.opened("write", **where) as clinic:
        say, account = Translator(clinic.options.lang), accounts.find(clinic, login)
        accounts.reset_password(clinic, common.user(), login, _password(say))
    echo(say("admin.password_set", name=account.name))


@_command("change")
@click.argument("login")
@click.option("--role", type=_ROLE, help="The new role.")
@click.option("--name", help="The new name. Reports that are signed keep the old one.")
def change(login: str, role: str | None, name: str | None, **where: Any) -> None:
    """Change an account's role or name."""
    _change(where, login, role=role, name=name)


@_command("disable")
@click.argument("login")
def disable(login: str, **where: Any) -> None:
    """Shut an account out at once. What it signed stays."""
    _change(where, login, enabled=False)


@_command("enable")
@click.argument("login")
def enable(login: str, **where: Any) -> None:
    """Let a disabled account in again."""
    _change(where, login, enabled=True)


def _change(where: dict[str, Any], login: str, **changes: Any) -> None:
    with common.opened("write", **where) as clinic:
        account = accounts.change(clinic, common.user(), login, **changes)
        echo(Translator(clinic.options.lang)("admin.changed" if account.enabled else "admin.shut", name=account.name))


def _password(say: Translator) -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return str(click.prompt(say("access.new_password"), hide_input=True, confirmation_prompt=say("access.again")))
