"""Whose an unidentified photo may be."""

import datetime
from collections import Counter
from collections.abc import Mapping, Sequence

from tonguereport.intake.evidence import Evidence
from tonguereport.intake.roster import Entry

_MOST = 5
_HEADER, _NAME, _ID, _BIRTH_DATE, _HINT = 4, 3, 2, 2, 1


def suggest(evidence: Evidence, rows: Mapping[str, Sequence[Entry]], day: datetime.date | None) -> tuple[str, ...]:
    """Those for whom some evidence speaks. That day's patients come first, and then those with the most."""
    ranked = []
    for patient_id, weight in _weights(evidence).items():
        if sound := [row for row in rows.get(patient_id, ()) if not row.fault]:
            weight += _BIRTH_DATE * (sound[0].patient.birth_date in evidence.dating.births)
            of_another_day = bool(day) and all(row.visit_date not in (None, day) for row in sound)
            ranked.append((of_another_day, -weight, sound[0].line, patient_id))
        elif evidence.ids.get(patient_id) == "dicom" and patient_id not in rows:
            ranked.append((False, -weight, 0, patient_id))
    return tuple(patient_id for *_, patient_id in sorted(ranked)[:_MOST])


def _weights(evidence: Evidence) -> Counter[str]:
    weights = Counter(dict.fromkeys(evidence.named, _NAME))
    weights.update({found: _HEADER if source == "dicom" else _ID for found, source in evidence.ids.items()})
    weights.update({row.patient.id: _ID if fits == 1 else _HINT for row, fits in evidence.image_rows})
    hints = {*evidence.lookalikes, *evidence.numbers} - {*evidence.ids, *evidence.shots}
    weights.update(dict.fromkeys(hints, _HINT))
    return weights
