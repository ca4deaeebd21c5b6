"""The station's accounts, and the tokens that stand for a session, the set-up link or a phone's permission."""

import hashlib
import json
import secrets
import sqlite3
import time
from dataclasses import dataclass
from typing import Literal

from tonguereport.archive.store import Store
from tonguereport.records import split_visit_key

TABLES = """
CREATE TABLE accounts (
    login TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    enabled INTEGER NOT NULL,
    language TEXT,
    phrases TEXT NOT NULL,
    password_hash TEXT NOT NULL
);
CREATE TABLE tokens (
    sha256 TEXT PRIMARY KEY,
    purpose TEXT NOT NULL,
    login TEXT,
    visit TEXT,
    patient_id TEXT,
    expires REAL NOT NULL
);
"""

Role = Literal["assistant", "physician", "administrator"]
Purpose = Literal["session", "setup", "phone"]


@dataclass(frozen=True)
class Account:
    """`name` is what reports and the log show."""

    login: str
    name: str
    role: Role
    enabled: bool = True
    language: str | None = None
    phrases: tuple[str, ...] = ()


@dataclass(frozen=True)
class Grant:
    """What a token stands for."""

    account: Account | None
    visit: str | None


def everyone(store: Store) -> list[Account]:
    return [_account(row) for row in store.rows("SELECT * FROM accounts ORDER BY enabled DESC, login")]


def find(store: Store, login: str | None) -> Account | None:
    row = store.row("SELECT * FROM accounts WHERE login = ?", login)
    return _account(row) if row else None


def password_hash(store: Store, login: str) -> str | None:
    row = store.row("SELECT password_hash FROM accounts WHERE login = ?", login)
    return row[0] if row else None


def save(store: Store, account: Account, new_hash: str | None = None) -> None:
    store.execute(
        "REPLACE INTO accounts VALUES (?, ?, ?, ?, ?, ?, ?)",
        *(account.login, account.name, account.role, account.enabled, account.language),
        json.dumps(account.phrases),
        new_hash or password_hash(store, account.login),
    )


def grant(store: Store, purpose: Purpose, seconds: float, login: str | None = None, visit: str | None = None) -> str:
    """A new token. Only its hash is stored, so a copy of the archive lets nobody in."""
    token = secrets.token_urlsafe(24)
    with store.transaction(quiet=True):
        store.execute("DELETE FROM tokens WHERE expires < ?", time.time())
        row = _hashed(token), purpose, login, visit, visit and split_visit_key(visit)[1], time.time() + seconds
        store.execute("INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?)", *row)
    return token


def granted(store: Store, purpose: Purpose, token: str) -> Grant | None:
    row = store.row(
        "SELECT * FROM tokens LEFT JOIN accounts USING (login) WHERE sha256 = ? AND purpose = ? AND expires > ?",
        *(_hashed(token), purpose, time.time()),
    )
    return Grant(_account(row) if row["name"] else None, row["visit"]) if row else None


def revoke(store: Store, token: str) -> None:
    with store.transaction(quiet=True):
        store.execute("DELETE FROM tokens WHERE sha256 = ?", _hashed(token))


def revoke_all(store: Store, login: str | None) -> None:
    """Take back an account's tokens, or with None the set-up links."""
    store.execute("DELETE FROM tokens WHERE login IS ?", login)


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _account(row: sqlite3.Row) -> Account:
    phrases = tuple(json.loads(row["phrases"]))
    return Account(row["login"], row["name"], row["role"], bool(row["enabled"]), row["language"], phrases)
