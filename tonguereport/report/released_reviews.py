"""Finding the reviewed reports among those of the first release, whose ledgers did not say which they are."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
lazy import pypdf

from tonguereport.common.entries import Entry, ListedModel, capture_from
from tonguereport.common.verdict import imported_signature
from tonguereport.records import Visit


class _Record(msgspec.Struct):
    """What results.json and a PDF's attachment have in common."""

    model: ListedModel
    captures: list[Entry]


class ReleasedReviews:
    def __init__(self, out: Path) -> None:
        self._out = out
        self._lists: dict[Path, _Record | None] = {}

    def signed_visit(self, paths: list[Path], photos: tuple[str, ...]) -> Visit | None:
        """The visit of a report with these files, if it says that every usable photo was reviewed."""
        pdfs = [path for path in paths if path.suffix == ".pdf"]
        names = {path.relative_to(self._out).as_posix() for path in paths}
        for record in filter(None, map(_attached, pdfs) if pdfs else self._worklists(paths[0])):
            own = [entry for entry in record.captures if pdfs or not names.isdisjoint((entry.report or {}).values())]
            visit = Visit(tuple(capture_from(entry, record.model.info()) for entry in own))
            if {capture.photo.sha256 for capture in visit.readable} == set(photos) and (
                signed := imported_signature(visit)
            ):
                return replace(visit, signature=signed)
        return None

    def _worklists(self, report: Path) -> list[_Record | None]:
        day = report.parent.name.removeprefix("reports-")
        lists = [path for path in self._out.glob("worklists/*/results.json") if path.parent.name >= day]
        for path in lists:
            if path not in self._lists:
                content = path.read_bytes()
                self._lists[path] = _decoded(content) if b'"review":{' in content else None
        return [self._lists[path] for path in lists]


def _attached(pdf: Path) -> _Record | None:
    with suppress(pypdf.errors.PyPdfError, LookupError, OSError):
        return _decoded(pypdf.PdfReader(pdf).attachments["record.json"][0])
    return None


def _decoded(content: bytes) -> _Record | None:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(content, type=_Record)
    return None
