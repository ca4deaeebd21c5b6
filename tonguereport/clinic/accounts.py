"""Who may use the station: accounts, passwords, sessions, the first administrator's link and phones' tokens."""

import secrets
import unicodedata
from dataclasses import replace
from functools import cache
from typing import get_args

import argon2

from tonguereport.archive import accounts as stored
from tonguereport.archive.accounts import Account, Grant, Role
from tonguereport.archive.secrets import secret
from tonguereport.clinic import blind, browsing, upkeep
from tonguereport.clinic.clinic import Clinic
from tonguereport.common.errors import InputError, NotFoundError
from tonguereport.records import Note

ROLES: tuple[Role, ...] = get_args(Role)
SHORTEST_PASSWORD, LONGEST_NAME, MOST_PHRASES = 8, 60, 40
PHONE_SECONDS = 5 * 60
_SESSION_SECONDS, _SETUP_SECONDS = 12 * 3600, 24 * 3600
_HASHER = argon2.PasswordHasher()


def everyone(clinic: Clinic) -> list[Account]:
    return stored.everyone(clinic.store)


def physicians(clinic: Clinic) -> list[Account]:
    return [account for account in everyone(clinic) if account.role == "physician" and account.enabled]


def find(clinic: Clinic, login: str) -> Account:
    if account := stored.find(clinic.store, plain_login(login)):
        return account
    raise NotFoundError(Note("error.no_account", {"login": login}))


def add(clinic: Clinic, by: str, login: str, name: str, role: str, password: str) -> Account:
    account, new_hash = Account(plain_login(login), _name(name), _role(role)), _hash(password)
    if not 0 < len(account.login) <= LONGEST_NAME or not account.login.isprintable() or " " in account.login:
        raise InputError(Note("error.account_login", {"most": LONGEST_NAME}))
    with clinic.store.transaction():
        if stored.find(clinic.store, account.login):
            raise InputError(Note("error.account_exists", {"login": account.login}))
        _require_own_name(clinic, account)
        stored.save(clinic.store, account, new_hash)
        upkeep.log(clinic, by, "account_added", detail=account.login)
    return account


def change(
    clinic: Clinic, by: str, login: str, name: str | None = None, role: str | None = None, enabled: bool | None = None
) -> Account:
    """Any change ends the account's sessions, since what it may do or sign as is no longer the same."""
    with clinic.store.transaction():
        old = find(clinic, login)
        new = replace(
            old,
            name=old.name if name is None else _name(name),
            role=old.role if role is None else _role(role),
            enabled=old.enabled if enabled is None else enabled,
        )
        if new == old:
            return old
        if _administrators(everyone(clinic)) == [old] and not _administrators([new]):
            raise InputError(Note("error.last_administrator"))
        if new.name != old.name and blind.to_read(clinic, old.name):
            raise InputError(Note("error.reader_renamed", {"name": old.name}))
        _require_own_name(clinic, new)
        stored.save(clinic.store, new)
        stored.revoke_all(clinic.store, new.login)
        upkeep.log(clinic, by, "account_changed" if new.enabled else "account_disabled", detail=new.login)
    return new


def reset_password(clinic: Clinic, by: str, login: str, password: str) -> None:
    new_hash = _hash(password)
    with clinic.store.transaction():
        account = find(clinic, login)
        stored.save(clinic.store, account, new_hash)
        stored.revoke_all(clinic.store, account.login)
        upkeep.log(clinic, by, "password_set", detail=account.login)


def change_password(clinic: Clinic, account: Account, old: str, new: str) -> None:
    if not _is_password(clinic, account.login, old):
        raise InputError(Note("error.old_password"))
    reset_password(clinic, account.name, account.login, new)


def set_language(clinic: Clinic, login: str, language: str) -> None:
    with clinic.store.transaction(quiet=True):
        stored.save(clinic.store, replace(find(clinic, login), language=language))


def set_phrases(clinic: Clinic, login: str, text: str) -> None:
    """Keep each line of `text` as a quick phrase."""
    phrases = tuple(dict.fromkeys(filter(None, map(str.strip, text.splitlines()))))
    if len(phrases) > MOST_PHRASES:
        raise InputError(Note("error.too_many_phrases", {"most": MOST_PHRASES}))
    with clinic.store.transaction(quiet=True):
        stored.save(clinic.store, replace(find(clinic, login), phrases=phrases))


def sign_in(clinic: Clinic, login: str, password: str) -> str | None:
    """The token of a new session, if the password is that of an enabled account."""
    login = plain_login(login)
    checked = stored.password_hash(clinic.store, login)
    if not _is_password(clinic, login, password):
        return None
    with clinic.store.transaction(quiet=True):
        account = find(clinic, login)
        if not account.enabled or stored.password_hash(clinic.store, login) != checked:
            return None
        upkeep.log(clinic, account.name, "signed_in")
        return stored.grant(clinic.store, "session", _SESSION_SECONDS, login)


def signed_in(clinic: Clinic, token: str) -> Account | None:
    grant = stored.granted(clinic.store, "session", token)
    return grant.account if grant else None


def sign_out(clinic: Clinic, token: str) -> None:
    stored.revoke(clinic.store, token)


def cookie_secret(clinic: Clinic) -> bytes:
    """It is kept, so that a restart signs nobody out."""
    return secret(clinic.store, "cookies")


def needs_setup(clinic: Clinic) -> bool:
    return not _administrators(everyone(clinic))


def setup_token(clinic: Clinic) -> str | None:
    """While there is no administrator: a token that creates one, in place of any earlier token."""
    if not needs_setup(clinic):
        return None
    with clinic.store.transaction(quiet=True):
        stored.revoke_all(clinic.store, None)
        return stored.grant(clinic.store, "setup", _SETUP_SECONDS)


def require_setup(clinic: Clinic, token: str) -> None:
    if not (stored.granted(clinic.store, "setup", token) and needs_setup(clinic)):
        raise NotFoundError(Note("error.setup_link"))


def set_up(clinic: Clinic, token: str, login: str, name: str, password: str) -> Account:
    with clinic.store.transaction():
        require_setup(clinic, token)
        account = add(clinic, name, login, name, "administrator", password)
        stored.revoke_all(clinic.store, None)
    return account


def phone_token(clinic: Clinic, account: Account, key: str) -> str:
    """A token that lets a phone add photos to one patient's visit, in the account's name."""
    if not browsing.row(clinic, key, account.name).patient:
        raise InputError(Note("error.phone_needs_patient"))
    return stored.grant(clinic.store, "phone", PHONE_SECONDS, account.login, key)


def phone_grant(clinic: Clinic, token: str) -> tuple[Account, str]:
    """Who showed the code, and for which visit."""
    match stored.granted(clinic.store, "phone", token):
        case Grant(Account() as account, str(key)):
            return account, key
    raise NotFoundError(Note("error.phone_code"))


def plain_login(login: str) -> str:
    """Input methods type full-width letters, and tablets a capital at the start."""
    return unicodedata.normalize("NFKC", login).strip().casefold()


def _administrators(accounts: list[Account]) -> list[Account]:
    return [account for account in accounts if account.role == "administrator" and account.enabled]


def _name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise InputError(Note("error.account_name", {"most": LONGEST_NAME}))
    return name


def _role(role: str) -> Role:
    if role not in ROLES:
        raise InputError(Note("error.account_role", {"roles": ", ".join(ROLES)}))
    return role


def _require_own_name(clinic: Clinic, account: Account) -> None:
    others = (other for other in everyone(clinic) if other.login != account.login)
    if any(plain_login(other.name) == plain_login(account.name) for other in others):
        raise InputError(Note("error.account_namesake", {"name": account.name}))


def _hash(password: str) -> str:
    if len(password) < SHORTEST_PASSWORD:
        raise InputError(Note("error.short_password", {"least": SHORTEST_PASSWORD}))
    return _HASHER.hash(unicodedata.normalize("NFKC", password))


def _is_password(clinic: Clinic, login: str, password: str) -> bool:
    # An unknown login takes as long as a known one, so that the time does not tell which exist.
    known = stored.password_hash(clinic.store, login) or _decoy()
    try:
        return _HASHER.verify(known, unicodedata.normalize("NFKC", password))
    except argon2.exceptions.VerificationError:
        return False


@cache
def _decoy() -> str:
    return _HASHER.hash(secrets.token_bytes())
