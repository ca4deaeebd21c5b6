"""The archive's tables, and the steps from each format to the next. docs/archive.md describes them."""

from collections.abc import Callable

from tonguereport.archive import accounts, drafts, format1, pacs
from tonguereport.archive.store import Store

# Rows of these tables are only ever added, erasure aside. Each takes its id from `seals`, which holds its digest.
_HISTORY = """
CREATE TABLE seals (
    id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, recorded TEXT NOT NULL, digest TEXT NOT NULL
);
CREATE TABLE models (
    id INTEGER PRIMARY KEY, sha256 TEXT NOT NULL, name TEXT NOT NULL, threshold REAL NOT NULL,
    borderline_from REAL NOT NULL, borderline_to REAL NOT NULL, measured_on INTEGER NOT NULL, labels TEXT,
    accuracy REAL, recall REAL, specificity REAL, model_labelled REAL
);
CREATE TABLE details (
    id INTEGER PRIMARY KEY, patient_id TEXT NOT NULL, name TEXT, sex TEXT, birth_date TEXT, age TEXT, physician TEXT,
    notes TEXT, encounter TEXT, department TEXT, time TEXT, complaint TEXT, accession TEXT
);
CREATE INDEX details_by_patient ON details (patient_id);
CREATE TABLE analyses (
    id INTEGER PRIMARY KEY, photo TEXT NOT NULL, model INTEGER NOT NULL, status TEXT NOT NULL, reason TEXT,
    finding TEXT, borderline INTEGER, probability REAL, grade TEXT, picture TEXT NOT NULL, picture_window TEXT NOT NULL,
    tongue TEXT, regions TEXT NOT NULL, heat_window TEXT, heat BLOB
);
CREATE INDEX analyses_by_photo ON analyses (photo, model);
CREATE TABLE versions (
    id INTEGER PRIMARY KEY, photo TEXT NOT NULL, analysis INTEGER NOT NULL, file TEXT NOT NULL, modified TEXT NOT NULL,
    taken TEXT, dicom TEXT, date TEXT NOT NULL, date_source TEXT NOT NULL, patient_id TEXT, details INTEGER,
    matched_by TEXT, conflict TEXT, hospital_id INTEGER NOT NULL
);
CREATE INDEX versions_by_photo ON versions (photo);
CREATE TABLE reviews (
    id INTEGER PRIMARY KEY, photo TEXT NOT NULL, patient_id TEXT, details INTEGER, review_id TEXT NOT NULL,
    reviewer TEXT NOT NULL, at TEXT NOT NULL, finding TEXT NOT NULL, grade TEXT, model TEXT NOT NULL,
    struck TEXT NOT NULL, note TEXT NOT NULL, marks TEXT NOT NULL, imported INTEGER NOT NULL
);
CREATE INDEX reviews_by_photo ON reviews (photo);
CREATE TABLE signatures (
    id INTEGER PRIMARY KEY, visit TEXT NOT NULL, patient_id TEXT, physician TEXT NOT NULL, at TEXT NOT NULL,
    imported INTEGER NOT NULL, colour TEXT, shape TEXT NOT NULL, coating_colour TEXT, coating TEXT NOT NULL,
    note TEXT NOT NULL, amends TEXT, reason TEXT
);
CREATE TABLE signed_photos (
    id INTEGER PRIMARY KEY, signature INTEGER NOT NULL, photo TEXT NOT NULL, version INTEGER NOT NULL, review INTEGER
);
CREATE INDEX signed_photos_by_signature ON signed_photos (signature);
CREATE TABLE reports (
    id INTEGER PRIMARY KEY, report_id TEXT NOT NULL, visit TEXT NOT NULL, patient_id TEXT, details INTEGER,
    date TEXT NOT NULL, state TEXT NOT NULL, signature INTEGER, stem TEXT NOT NULL, lang TEXT NOT NULL,
    basis TEXT NOT NULL, letterhead TEXT, design TEXT, pdf TEXT, html TEXT
);
CREATE INDEX reports_by_id ON reports (report_id);
CREATE INDEX reports_by_visit ON reports (visit);
CREATE INDEX reports_by_signature ON reports (signature) WHERE signature IS NOT NULL;
CREATE TABLE report_photos (id INTEGER PRIMARY KEY, report INTEGER NOT NULL, photo TEXT NOT NULL, own INTEGER NOT NULL);
CREATE INDEX report_photos_by_photo ON report_photos (photo);
CREATE INDEX report_photos_by_report ON report_photos (report);
CREATE TABLE withdrawals (id INTEGER PRIMARY KEY, report INTEGER NOT NULL UNIQUE);
CREATE TABLE assignments (
    id INTEGER PRIMARY KEY, photo TEXT NOT NULL, patient_id TEXT, assignment_id TEXT NOT NULL, by TEXT NOT NULL
);
CREATE INDEX assignments_by_photo ON assignments (photo);
CREATE TABLE merges (id INTEGER PRIMARY KEY, patient_id TEXT NOT NULL, former_id TEXT NOT NULL);
CREATE TABLE imports (id INTEGER PRIMARY KEY, sha256 TEXT NOT NULL, folder TEXT NOT NULL);
CREATE TABLE exports (id INTEGER PRIMARY KEY, patient_id TEXT, folder TEXT NOT NULL);
CREATE TABLE barred (id INTEGER PRIMARY KEY, sha256 TEXT NOT NULL);
CREATE INDEX barred_by_hash ON barred (sha256);
CREATE TABLE events (
    id INTEGER PRIMARY KEY, by TEXT NOT NULL, action TEXT NOT NULL, patient_id TEXT, photo TEXT, detail TEXT NOT NULL
);
CREATE INDEX events_by_patient ON events (patient_id);
CREATE INDEX events_of_backups ON events (action) WHERE action = 'backed_up';
CREATE TABLE samples (
    id INTEGER PRIMARY KEY, by TEXT NOT NULL, seed INTEGER NOT NULL, first TEXT, last TEXT, size INTEGER NOT NULL
);
CREATE TABLE readings (
    id INTEGER PRIMARY KEY, photo TEXT NOT NULL, reader TEXT NOT NULL, finding TEXT NOT NULL, grade TEXT,
    UNIQUE (reader, photo)
);
CREATE TABLE old_damage (id INTEGER PRIMARY KEY, description TEXT NOT NULL);
"""

# What holds now, and what is left to do.
_PRESENT = """
CREATE TABLE photos (
    arrival INTEGER PRIMARY KEY, photo TEXT NOT NULL UNIQUE, version INTEGER NOT NULL, review INTEGER,
    signature INTEGER, visit TEXT NOT NULL, patient_id TEXT, date TEXT NOT NULL, searchable TEXT NOT NULL,
    suggestions TEXT NOT NULL, issuer TEXT
);
CREATE INDEX photos_by_visit ON photos (visit);
CREATE INDEX photos_by_patient ON photos (patient_id, date);
CREATE INDEX photos_by_date ON photos (date, searchable, visit);
CREATE INDEX photos_unsigned ON photos (date, visit) WHERE signature IS NULL;
CREATE INDEX photos_with_issuer ON photos (arrival) WHERE issuer IS NOT NULL;
CREATE TABLE visits (visit TEXT PRIMARY KEY, patient_id TEXT, signature INTEGER, to_amend TEXT, retake TEXT);
CREATE TABLE walk_ins (patient_id TEXT PRIMARY KEY, details INTEGER NOT NULL, date TEXT NOT NULL);
CREATE TABLE claims (
    photo TEXT NOT NULL, patient_id TEXT, details INTEGER, date TEXT NOT NULL, hospital_id INTEGER NOT NULL,
    objection TEXT
);
CREATE INDEX claims_by_photo ON claims (photo);
CREATE TABLE report_folders (report INTEGER NOT NULL, folder TEXT NOT NULL, PRIMARY KEY (report, folder));
CREATE TABLE recalls (report INTEGER PRIMARY KEY);
CREATE TABLE outdated_visits (stamp INTEGER PRIMARY KEY AUTOINCREMENT, visit TEXT NOT NULL UNIQUE);
CREATE TABLE sample_photos (sample INTEGER NOT NULL, reader TEXT NOT NULL, photo TEXT NOT NULL);
CREATE INDEX sample_photos_by_reader ON sample_photos (reader);
CREATE TABLE secrets (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE counters (name TEXT PRIMARY KEY, count INTEGER NOT NULL);
"""

FORMAT_2 = (
    _HISTORY,
    _PRESENT,
    pacs.TABLES,
    accounts.TABLES,
    drafts.TABLES,
)


def _to_format_2(store: Store, start: int) -> None:
    for script in FORMAT_2:
        store.execute_script(script)
    if start == 1:
        format1.carry_over(store)


#: Each step is given the format that the archive had at first, where 0 is a new one.
MIGRATIONS: dict[int, Callable[[Store, int], None]] = {2: _to_format_2}


def migrate(store: Store) -> None:
    """Bring the archive to the newest format, in one transaction: whole or not at all."""
    with store.transaction():
        start = store.format
        for number, step in MIGRATIONS.items():
            if number > start:
                step(store, start)
                store.execute(f"PRAGMA user_version = {number}")
