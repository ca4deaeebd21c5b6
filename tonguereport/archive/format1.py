"""Format 1, where one table held every kind of record as JSON: checking it, and carrying it over."""

import hashlib
import sqlite3
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec

from tonguereport.archive import changes, events, photos, reports, reviews, visits
from tonguereport.archive.store import Store, unusable
from tonguereport.common.messages import english
from tonguereport.common.verdict import imported_signature
from tonguereport.records import Capture, Note, Patient, Review, Visit

_PAGE = 2000


def find_damage(store: Store) -> Iterator[Note]:
    expected = 1
    for record in _records(store):
        yield from missing_records(expected, record["id"])
        if hashlib.sha256(msgspec.json.encode(record[:-1])).hexdigest() != record["digest"]:
            yield Note("damage.altered", {"number": record["id"], "kind": record["kind"]})
        expected = record["id"] + 1
    yield from missing_records(
        expected, (store.value("SELECT seq FROM sqlite_sequence WHERE name = 'records'") or 0) + 1
    )


def missing_records(first: int, stop: int) -> list[Note]:
    if stop <= first:
        return []
    return [Note("damage.missing" if stop == first + 1 else "damage.gap", {"number": first, "last": stop - 1})]


def carry_over(store: Store) -> None:
    """Replay every record in order. Damage is noted, so that fresh seals do not vouch for it."""
    for damage in list(find_damage(store)):
        store.add("old_damage", description=english(damage))
    replay = _Replay(store)
    try:
        for record in _records(store):
            store.backdated = record["recorded"] if record["kind"] != "erased" else None
            replay.add(record)
    except (msgspec.DecodeError, LookupError, ValueError, TypeError) as error:
        raise unusable(store.folder, error) from error
    finally:
        store.backdated = None
    replay.finish()
    store.execute_script("DROP TABLE records; DROP TABLE outdated")


def _records(store: Store) -> Iterator[sqlite3.Row]:
    last = 0
    while page := store.rows("SELECT * FROM records WHERE id > ? ORDER BY id LIMIT ?", last, _PAGE):
        yield from page
        last = page[-1]["id"]


class _Replay:
    def __init__(self, store: Store) -> None:
        self._store = store
        #: The last report, which has a record for each photo that it shows.
        self._last_report = ""
        #: Each signature by its visit and reviews: a reviewed report was reissued whenever a run's settings changed.
        self._signatures: dict[tuple[str, tuple[object, ...]], int] = {}

    def add(self, record: sqlite3.Row) -> None:
        store, photo, kind = self._store, record["photo"], record["kind"]
        body: Any = None if kind == "capture" else msgspec.json.decode(record["body"])
        if kind == "capture":
            self._add_capture(msgspec.json.decode(record["body"], type=Capture), record["files"].split())
        elif kind == "review":
            self._add_review(photo, msgspec.convert(body, Review))
        elif kind == "report" and record["body"] != self._last_report:
            self._add_report(body)
        elif kind == "assignment":
            events.add_assignment(store, photo, record["patient"], body["id"], body["by"])
        elif kind == "inbox":
            events.add_import(store, photo, body["folder"])
        elif kind == "copy":
            events.add_export(store, "", [record["patient"]], body["folder"])
        elif kind == "salt":
            store.execute("INSERT OR IGNORE INTO secrets VALUES ('pseudonyms', ?)", record["body"])
        elif kind == "barred":
            store.add("barred", sha256=photo)
        elif kind == "erasure":
            events.log(store, "", "erased", detail=f"{body['photos']} photos, {body['records']} records")
        self._last_report = record["body"] if kind == "report" else ""

    def finish(self) -> None:
        """Settle what format 1 worked out anew each time: which reports are withdrawn, and which are the last word."""
        store = self._store
        for report in filter(self._is_wrong, reports.everything(store)):
            reports.withdraw(store, report.number)
        for (key, _), number in sorted(self._signatures.items(), key=lambda item: item[1]):
            signed = visits.signed_visit(store, number).captures
            now = [photos.capture(store, capture.photo.sha256) for capture in signed]
            if all(new and not changes.moves(old.filing, new.filing) for old, new in zip(signed, now, strict=True)):
                visits.put_in_force(store, key, number)
        store.execute(
            """UPDATE photos SET signature = NULL WHERE signature NOT NULL AND review IS NOT
            (SELECT review FROM signed_photos s WHERE s.signature = photos.signature AND s.photo = photos.photo)"""
        )
        for key in store.column("SELECT DISTINCT visit FROM photos WHERE review NOT NULL AND signature IS NULL"):
            changes.sign_if_reviewed(store, key, english("visit.imported_change"))
        visits.mark_outdated(store, *store.column("SELECT visit FROM outdated JOIN photos USING (photo)"))
        reports.set_unledgered(store)

    def _add_capture(self, capture: Capture, files: list[str]) -> None:
        store, photo = self._store, str(capture.photo.sha256)
        if not photos.was_analysed(store, photo, capture.model):
            photos.add_analysis(store, capture, files[1])
        photos.add_version(store, capture)
        # There, a review stayed with its id even if the name was corrected.
        reviews.follow(store, photo, Patient(capture.patient_id) if capture.patient_id else None)

    def _add_review(self, photo: str, review: Review) -> None:
        if capture := photos.capture(self._store, photo):
            reviews.add(self._store, capture, review, imported=True)

    def _add_report(self, body: dict[str, Any]) -> None:
        store = self._store
        captures = tuple(filter(None, (photos.capture(store, photo) for photo in body["photos"])))
        if not captures:
            return
        visit, signature = Visit(captures), None
        if len(captures) == len(body["photos"]) and (signed := imported_signature(visit)):
            content = tuple(
                sorted((capture.photo.sha256, capture.review and capture.review.id) for capture in captures)
            )
            visit, signature = replace(visit, signature=signed), self._signatures.pop((visit.key, content), None)
            if not signature or changes.moves(
                visits.signed_visit(store, signature).captures[0].filing, captures[0].filing
            ):
                signature = visits.add_signature(store, visit.key, signed, body["photos"])
            self._signatures[visit.key, content] = signature
        making = reports.Making(body["lang"], visits.basis(store, visit.key))
        same = (
            report.number
            for report in reports.of_photo(store, captures[0].photo.sha256)
            if (report.id, report.files, report.making) == (body["id"], body["files"], making)
        )
        number = next(same, None) or reports.add(
            store, visit, body["id"], body["stem"], body["files"], making, signature, body["history"]
        )
        reports.add_folder(store, number, body["out"])

    def _is_wrong(self, report: reports.Issued) -> bool:
        store = self._store
        for own in (True, False):
            for photo in reports.photos_in(store, report.number, own):
                if (now := photos.capture(store, photo)) is None:
                    return True
                said = replace(now.filing, patient=report.patient, date=report.date if own else now.filing.date)
                if changes.moves(said, now.filing):
                    return True
        return False
