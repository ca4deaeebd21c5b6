"""Finding patients by a part of their id or name, ignoring case, width, spacing and accents."""

import unicodedata

from tonguereport.records import Patient

# These letters carry their accent in their shape, so Unicode does not take it off.
_STROKED = str.maketrans("đłøı", "dloi")


def search_words(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKD", text).casefold().translate(_STROKED)
    words = ("".join(filter(str.isalnum, word)) for word in plain.split())
    return [word for word in words if word]


def searchable(patient: Patient | None) -> str:
    """The text in which each word of a search must occur."""
    return " ".join("".join(search_words(text or "")) for text in (patient.id, patient.name)) if patient else ""
