"""What each physician has entered on a visit and not yet signed."""

from tonguereport.archive.store import Store
from tonguereport.records import split_visit_key

TABLES = """
CREATE TABLE drafts (
    physician TEXT NOT NULL,
    visit TEXT NOT NULL,
    patient_id TEXT,
    photo TEXT,
    body TEXT NOT NULL,
    PRIMARY KEY (physician, visit)
);
"""


def find(store: Store, physician: str, visit: str) -> str | None:
    row = store.row("SELECT body FROM drafts WHERE physician = ? AND visit = ?", physician, visit)
    return row[0] if row else None


def visits_of(store: Store, physician: str) -> set[str]:
    return {row[0] for row in store.rows("SELECT visit FROM drafts WHERE physician = ?", physician)}


def save(store: Store, physician: str, visit: str, photo: str | None, body: str) -> None:
    """With the patient and a photo, by which an erasure finds the draft even if its visit has ceased to be."""
    store.execute(
        "REPLACE INTO drafts VALUES (?, ?, ?, ?, ?)", physician, visit, split_visit_key(visit)[1], photo, body
    )


def remove(store: Store, physician: str, visit: str) -> None:
    store.execute("DELETE FROM drafts WHERE physician = ? AND visit = ?", physician, visit)
