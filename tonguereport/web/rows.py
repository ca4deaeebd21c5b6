"""Visits as the rows of a list. Every open worklist asks again after each change, and few of its rows differ."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from flask import current_app
from markupsafe import Markup

from tonguereport.clinic import drafts, pacs
from tonguereport.clinic.browsing import VisitRow
from tonguereport.web.context import clinic, language, me, page

_MOST_KEPT = 3000


def items(
    rows: Sequence[VisitRow],
    among: Sequence[VisitRow] = (),
    dated: bool = False,
    versions: Mapping[str, Sequence[Any]] | None = None,
) -> list[Markup]:
    """Namesakes are looked for `among` a day's rows. With `versions` of their reports, rows are one patient's."""
    people = {(row.patient.id, row.patient.name) for row in among or rows if row.patient and row.patient.name}
    names, drafted = Counter(name for _, name in people), drafts.drafted(clinic, me)
    signed = [row.report_id for row in rows if row.report_id]
    deliveries = pacs.deliveries(clinic, signed) if clinic.options.pacs else {}
    shared = {"lang": language(), "role": me.role, "dated": dated, "timeline": versions is not None}
    return [
        _item(
            row,
            **shared,
            namesake=bool(row.patient and row.patient.name and names[row.patient.name] > 1),
            drafted=row.key in drafted,
            delivery=deliveries.get(row.report_id or ""),
            versions=(versions or {}).get(row.key, ()),
        )
        for row in rows
    ]


def _item(row: VisitRow, **variables: Any) -> Markup:
    kept: dict[str, Markup] = current_app.extensions.setdefault("rows", {})
    key = repr((replace(row, visit=None), variables))  # The row's token stands for its visit.
    if not (item := kept.get(key)):
        item = Markup(page("row", row=row, **variables))
        if len(kept) >= _MOST_KEPT:
            kept.clear()
        if "<form" not in item:  # A form has one user's CSRF token.
            kept[key] = item
    return item
