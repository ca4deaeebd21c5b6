"""How far physicians agree with the model and with each other on whether a tongue is tooth-marked."""

import datetime
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

from tonguereport.archive.blind import Call
from tonguereport.records import Finding, split_visit_key

#: Below these a share, or kappa, is given as counts alone.
FEWEST_FOR_A_SHARE, FEWEST_FOR_KAPPA = 10, 20
_Z = 1.959964


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval, or with None for all three if `hits` of `total` are too few."""

    value: float | None
    low: float | None
    high: float | None
    hits: int
    total: int


@dataclass(frozen=True)
class Pair:
    """A physician against the model, which has no name, or against another. Only the model has the two shares."""

    first: str
    second: str | None
    photos: int
    sensitivity: Estimate | None
    specificity: Estimate | None
    kappa: Estimate


@dataclass(frozen=True)
class Disagreement:
    photo: str
    key: str
    date: datetime.date
    model: Finding
    readings: dict[str, str]


@dataclass(frozen=True)
class Comparison:
    """`pooled` counts each photo once, by its readers' majority, and leaves out those on which they are split."""

    with_model: list[Pair]
    between_readers: list[Pair]
    pooled: Pair | None
    disagreements: list[Disagreement]


@dataclass(frozen=True)
class Study:
    first: datetime.date | None
    last: datetime.date | None
    blind: Comparison
    reviews: Comparison


def compare(calls: Sequence[Call]) -> Comparison:
    by_reader: dict[str, dict[str, Call]] = defaultdict(dict)
    by_photo: dict[str, list[Call]] = defaultdict(list)
    for call in sorted(calls, key=lambda call: (call.reader, call.key)):
        by_reader[call.reader][call.photo] = call
        by_photo[call.photo].append(call)
    with_model = [
        _pair(name, None, ((call.finding, call.model) for call in own.values())) for name, own in by_reader.items()
    ]
    between = [
        _pair(first, second, ((own[photo].finding, other[photo].finding) for photo in shared))
        for (first, own), (second, other) in combinations(by_reader.items(), 2)
        if (shared := own.keys() & other.keys())
    ]
    majorities = [(finding, group[0].model) for group in by_photo.values() if (finding := _majority(group))]
    disagreements = [
        Disagreement(
            photo,
            group[0].key,
            split_visit_key(group[0].key)[0],
            group[0].model,
            {call.reader: call.finding for call in group},
        )
        for photo, group in by_photo.items()
        if any(call.finding != call.model for call in group)
    ]
    disagreements.sort(key=lambda disagreement: disagreement.key, reverse=True)
    return Comparison(with_model, between, _pair("", None, majorities) if majorities else None, disagreements)


def share(hits: int, total: int) -> Estimate:
    if total < FEWEST_FOR_A_SHARE:
        return Estimate(None, None, None, hits, total)
    return Estimate(hits / total, *_wilson(hits, total), hits, total)


def kappa(both: int, only_first: int, only_second: int, neither: int) -> Estimate:
    """Cohen's kappa. Its interval rescales Wilson's for the observed agreement, so it stays wide where all agree."""
    total, agreed = both + only_first + only_second + neither, both + neither
    first, second = both + only_first, both + only_second
    # Where either never gave one of the findings, kappa says nothing of their agreement.
    if total < FEWEST_FOR_KAPPA or {first, second} & {0, total}:
        return Estimate(None, None, None, agreed, total)
    chance = (first * second + (total - first) * (total - second)) / total**2
    value, low, high = (max(-1, (part - chance) / (1 - chance)) for part in (agreed / total, *_wilson(agreed, total)))
    return Estimate(value, low, high, agreed, total)


def _wilson(hits: int, total: int) -> tuple[float, float]:
    centre, spread = hits + _Z**2 / 2, _Z * math.sqrt(hits * (total - hits) / total + _Z**2 / 4)
    return max(0, (centre - spread) / (total + _Z**2)), min(1, (centre + spread) / (total + _Z**2))


def _pair(first: str, second: str | None, findings: Iterable[tuple[str, str]]) -> Pair:
    table = Counter((own == "tooth_marked", other == "tooth_marked") for own, other in findings)
    both, missed, added, neither = table[True, True], table[True, False], table[False, True], table[False, False]
    found, cleared = (None, None) if second else (share(both, both + missed), share(neither, neither + added))
    return Pair(first, second, table.total(), found, cleared, kappa(both, missed, added, neither))


def _majority(calls: Sequence[Call]) -> str | None:
    ((finding, votes),) = Counter(call.finding for call in calls).most_common(1)
    return finding if 2 * votes > len(calls) else None
