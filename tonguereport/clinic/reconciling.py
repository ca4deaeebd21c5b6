"""Squaring what a folder and its roster say of photos with what the archive knows.

A run that merely knows less, or has another day's roster, never undoes what is known. No run undoes what a person
decided or a physician signed: it records the folder's claim, and a person settles it.
"""

import datetime
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from tonguereport.archive import changes, patients, photos, reviews
from tonguereport.archive.patients import Claim
from tonguereport.archive.store import Store
from tonguereport.clinic.clinic import Appointments
from tonguereport.common.people import differ
from tonguereport.records import Capture, Filed, Filing, Note, Patient, PhotoFile


def reconcile(
    store: Store, filed: Sequence[Filed], appointments: Appointments, only: Collection[str | None] | None = None
) -> tuple[dict[str | None, Filing], list[Note]]:
    """One filing for each distinct photo, or `only` for some. An archived one whose filing changes is refiled."""
    proposed: dict[str | None, Filed] = {}
    for photo, filing in filed:
        if not photo.problem and (photo.sha256 not in proposed or _rank(filing) > _rank(proposed[photo.sha256][1])):
            proposed[photo.sha256] = photo, filing
    folder = _Folder(store, [filing for _, filing in proposed.values()], appointments)
    wanted = [pair for sha256, pair in proposed.items() if only is None or sha256 in only]
    formers = {photo.sha256: photos.capture(store, photo.sha256) for photo, _ in wanted}
    outcomes = {
        photo.sha256: folder.weigh(photo, filing, former) if (former := formers[photo.sha256]) else (filing, None)
        for photo, filing in wanted
    }
    changing = {sha256 for sha256, former in formers.items() if former and former.filing != outcomes[sha256][0]}

    decided, notices = {}, []
    for photo, _ in wanted:
        former, (filing, claim) = formers[photo.sha256], outcomes[photo.sha256]
        settled = former is not None and photo.sha256 not in changing
        if filing.patient and not settled and (conflict := namesake_conflict(store, filing.patient, changing)):
            if former and former.patient_id == filing.patient.id:
                filing, claim = former.filing, _claim("partly_renamed", photo, filing, former)
            else:
                filing = filing.doubted(conflict)
        decided[photo.sha256] = filing
        if former:
            notices += _record(store, former, photo, filing, claim)
    return decided, notices


def namesake_conflict(store: Store, patient: Patient, refiled: Collection[str | None]) -> Note | None:
    """Whether the id already belongs to someone else. Photos being refiled do not count, so typos can be mended."""
    for photo, filing in patients.as_filed(store, patient.id):
        if filing.patient and photo not in refiled and differ(filing.patient, patient):
            return Note("conflict.other_person", {"id": patient.id, "date": str(filing.date)})
    return None


def refiling_notice(former: Capture, filing: Filing) -> list[Note]:
    old, new, file = former.filing.patient, filing.patient, former.photo.file
    if old is None:
        return []
    if new is None:
        return [Note("notice.unfiled", {"file": file, "old": old.id})]
    if new.id != old.id:
        return [Note("notice.refiled", {"file": file, "old": old.id, "new": new.id})]
    if differ(old, new):
        return [Note("notice.renamed", {"file": file, "id": old.id})]
    return (
        [Note("notice.redated", {"file": file, "date": str(filing.date)})] if filing.date != former.filing.date else []
    )


class _Folder:
    """What the folder as a whole says, against which each of its photos is weighed."""

    def __init__(self, store: Store, filings: Sequence[Filing], appointments: Appointments) -> None:
        self._store = store
        self._visits = {(filing.patient.id, filing.date) for filing in filings if filing.patient}
        self._last_visit = dict(sorted(self._visits))
        self._dated_rows = {(patient.id, date) for date, patient in appointments}

    def weigh(self, photo: PhotoFile, proposed: Filing, archived: Capture) -> tuple[Filing, Claim | None]:
        """The filing that holds, and the folder's claim if that contradicts it."""
        former = archived.filing
        if claim := _renamed_for_another(photo, proposed, archived):
            return former, claim
        # Another day's row names a file that the camera has used before.
        other_day = proposed.date_source == "roster" and proposed.date != former.date and former.patient
        proposed = _dated(proposed, former)
        if other_day:
            filing = former
        elif former.matched_by == "assignment":
            filing = self._after_decision(photo, proposed, former)
        else:
            filing = self._against_former(proposed, former)
        if archived.state != "preliminary" and changes.moves(former, filing):
            return former, _claim("signed" if filing.patient else "signed_doubted", photo, filing, archived)
        said = proposed.patient
        if said and not reviews.is_about(said, filing.patient) and not self._overruled(photo, said):
            return filing, _claim(
                "assigned" if former.matched_by == "assignment" else "kept", photo, proposed, archived
            )
        return filing, None

    def _against_former(self, filing: Filing, former: Filing) -> Filing:
        old, new = former.patient, filing.patient
        if old is None:
            return filing
        if new is None:
            # A corrected row gives the patient other photos of that day in place of this one.
            replaced = former.matched_by == "roster_image" and (old.id, former.date) in self._visits
            return filing if filing.disputed or (replaced and not filing.conflict) else former
        if new.id == old.id and filing.date == former.date:
            # A row without a date describes whoever has the id now, so it cannot rename the person of a past visit.
            current = filing.date == datetime.date.today() or (new.id, filing.date) in self._dated_rows
            latest = self._last_visit.get(new.id, filing.date) <= filing.date
            described = new != Patient(new.id) and (current or (latest and not differ(old, new)))
            pinned = replace(former, date_source="option") if filing.date_source == "option" else former
            return filing if described else pinned
        return filing

    def _after_decision(self, photo: PhotoFile, filing: Filing, former: Filing) -> Filing:
        """The folder may add to a person's decision, and `--date` may correct its day."""
        old, new = former.patient, filing.patient
        if new and not self._overruled(photo, new):
            if old is None:
                return filing
            if new.id == old.id:
                return replace(self._against_former(filing, former), matched_by="assignment")
        return replace(former, date=filing.date, date_source="option") if filing.date != former.date else former

    def _overruled(self, photo: PhotoFile, said: Patient) -> bool:
        claims = patients.claims(self._store, str(photo.sha256))
        return any(reviews.is_about(said, claim.patient) for claim in claims if not claim.objection)


def _dated(filing: Filing, former: Filing) -> Filing:
    """A file's time says nothing new, and only `--date` changes a date that a person entered or confirmed."""
    entered = former.date_source == "option" or former.matched_by == "assignment"
    if filing.date_source == "file_time" or (entered and filing.date_source != "option"):
        return replace(filing, date=former.date, date_source=former.date_source)
    return filing


def new_owner(old_id: str, before: str, file: str, proposed: Filing) -> str | None:
    """Whom a renamed photo now points to, though nothing files it: by a name, or by an id of the old one's form."""
    if file == before or proposed.patient or proposed.disputed:
        return None
    digits = r"\\d+" if re.search("[A-Za-z]", old_id) else r"\\d"
    form = re.sub(r"\d" if old_id.isdigit() else r"\d+", digits, re.escape(old_id))
    ids_in = re.compile(rf"(?<![A-Za-z0-9]){form}(?![A-Za-z0-9])", re.IGNORECASE).findall
    now, then = ({found.casefold(): found for found in ids_in(name)} for name in (file, before))
    if old_id.casefold() in now or old_id in proposed.suggestions:
        return None
    # A number alone may count shots, so it only counts in the place of the old id.
    strangers = [
        found for folded, found in now.items() if folded not in then and (old_id in then or not old_id.isdigit())
    ]
    return next(iter((*strangers, *proposed.suggestions)), None)


def _renamed_for_another(photo: PhotoFile, proposed: Filing, archived: Capture) -> Claim | None:
    if not archived.patient_id or archived.filing.matched_by == "assignment":
        return None
    other = new_owner(archived.patient_id, archived.photo.file, photo.file, proposed)
    return _claim("renamed", photo, replace(archived.filing, patient=Patient(other)), archived) if other else None


def _claim(cause: str, photo: PhotoFile, claimed: Filing, archived: Capture) -> Claim:
    values = {
        "file": photo.file,
        "photo": str(photo.sha256)[:12],
        "date": str(archived.filing.date),
        "old": archived.patient_id or "–",
        "new": claimed.patient.id if claimed.patient else "–",
        "old_name": (archived.filing.patient and archived.filing.patient.name) or "–",
        "new_name": (claimed.patient and claimed.patient.name) or "–",
        "new_date": str(claimed.date),
    }
    return Claim(claimed.patient, claimed.date, claimed.hospital_id, Note(f"failure.{cause}", values))


def _record(store: Store, former: Capture, photo: PhotoFile, filing: Filing, claim: Claim | None) -> list[Note]:
    sha256, notices = str(photo.sha256), [claim.objection] if claim and claim.objection else []
    if filing == former.filing and claim == patients.open_claim(store, sha256):
        return notices
    with store.transaction():
        if photos.capture(store, sha256) != former:
            return [Note("failure.overtaken", {"file": photo.file})]
        patients.set_open_claim(store, sha256, claim)
        if replace(former.filing, suggestions=filing.suggestions) == filing:
            photos.set_suggestions(store, sha256, filing.suggestions)
        else:
            changes.refile(store, replace(former, photo=photo), filing)
            notices += refiling_notice(replace(former, photo=photo), filing)
    return notices


def _rank(filing: Filing) -> tuple[bool, bool, bool]:
    return filing.patient is not None, filing.conflict is not None, filing.date_source != "file_time"
