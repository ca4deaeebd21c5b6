"""The archive's own random secrets."""

from secrets import token_hex

from tonguereport.archive.store import Store


def secret(store: Store, name: str) -> bytes:
    """Made at the first call, and the same ever after."""
    with store.transaction(quiet=True):
        store.execute("INSERT OR IGNORE INTO secrets VALUES (?, ?)", name, token_hex(32))
        return str(store.value("SELECT value FROM secrets WHERE name = ?", name)).encode()
