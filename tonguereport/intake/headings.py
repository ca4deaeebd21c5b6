"""Finding a table's header, and which column means what."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, zip_longest

from tonguereport.common.people import folded
from tonguereport.intake.grid import Grid

HEADER_WITHIN = 30
_MOST_COLUMNS, _LONGEST_HEADING = 1000, 200
_LAST_RANK = 1000

#: For each column, the headings that mean it, the most specific first.
Headings = Mapping[str, Sequence[str]]

_SIMPLIFIED = str.maketrans(
    "歷曆號碼編醫師診別齡備註時間訴檢圖檔稱門掛預約攝採說記錄單徑齒標籤級類開責過務組報",
    "历历号码编医师诊别龄备注时间诉检图档称门挂预约摄采说记录单径齿标签级类开责过务组报",
)
# What stands in brackets can turn these into another column: 日期（出生）, Name (doctor).
_VAGUE_TIMES = ("date", "日期", "time", "时间")
_VAGUE = (*_VAGUE_TIMES, "id", "编号", "name", "姓名")
_HARMLESS = re.compile(
    r"(?:[ymdhs年月日\d]|必填|选填|中文|全名|公历|西元|格式|required|optional|chinese|full|first|last|iso|patient|患者|病人)*"
)


@dataclass(frozen=True)
class Header:
    """`columns` gives each field's place, and `titles` each place's heading. The body starts at row `end`."""

    columns: dict[str, int]
    titles: list[str]
    end: int


class HeaderFinder:
    """`own` maps a user's headings to fields. They come before all others, and an empty field ignores the column."""

    def __init__(self, headings: Headings, required: str, own: Mapping[str, str]) -> None:
        self._required = required
        known = [(_key(name), field, rank) for field, names in headings.items() for rank, name in enumerate(names)]
        users = {_key(name): (field, -1) for name, field in own.items()}
        self._meanings = {key: (field, rank) for key, field, rank in reversed(known)} | users
        #: 就诊号 is the patient's id if no column is a better one, and otherwise the encounter's.
        self._second_meanings = {
            key: field for key, field, _ in known if key not in users and field != self._meanings[key][0]
        }

    def find(self, grid: Grid) -> Header | None:
        """The first row, or pair of rows, that has a heading for the required column."""
        start = grid[: HEADER_WITHIN + 1]
        rows = [[cell[:_LONGEST_HEADING] for cell in cells[:_MOST_COLUMNS]] for _, cells in start]
        for at, row in enumerate(rows[:HEADER_WITHIN]):
            single = self._header([("", cell) for cell in row], at + 1)
            double = self._double(row, rows[at + 1], single, at + 2) if at + 1 < len(rows) else None
            for header in (double, single):
                if header and self._required in header.columns:
                    return header
        return None

    def knows(self, title: str) -> bool:
        return self._meaning(title) is not None

    def _double(self, upper: list[str], lower: list[str], single: Header, end: int) -> Header | None:
        """The two rows as one header, if the lower holds headings too and the upper is more than a title."""
        if any(re.search(r"\d", cell) for cell in lower):
            return None
        # A group's heading stands over the first of its columns.
        groups: Iterable[str] = accumulate(upper + [""] * (len(lower) - len(upper)), lambda group, cell: cell or group)
        pairs = [
            (group, below) if below and below != above else ("", above)
            for group, above, below in zip_longest(groups, upper, lower, fillvalue="")
        ]
        if (id_column := single.columns.get(self._required)) is None:
            paired = any(group and self._whole(group, below) for group, below in pairs)
            return self._header(pairs, end) if paired or self._completes(upper, lower) else None
        group, below = pairs[id_column]
        headed = any(group and (self._whole(group, below) or self.knows(below)) for group, below in pairs)
        is_data = bool(group) and not self.knows(below)
        return self._header(pairs, end) if headed and not is_data else None

    def _completes(self, upper: list[str], lower: list[str]) -> bool:
        """Whether a heading that spans both rows stands in the upper alone."""
        return any(not below and self.knows(above) for above, below in zip_longest(upper, lower, fillvalue=""))

    def _header(self, pairs: list[tuple[str, str]], end: int) -> Header:
        best: dict[str, tuple[int, bool, int]] = {}
        for index, (group, cell) in enumerate(pairs):
            meaning = self._grouped(group, cell) if group else self._meaning(cell)
            if meaning and meaning[0]:
                field, rank = meaning
                choice = rank, _key(cell) not in self._meanings, index
                best[field] = min(choice, best.get(field, choice))
        titles = [f"{group} {cell}".strip() for group, cell in pairs]
        columns = {field: index for field, (*_, index) in best.items()}
        for index, (_, cell) in enumerate(pairs):
            if index not in columns.values() and (second := self._second_meanings.get(_key(cell))):
                columns.setdefault(second, index)
        return Header(columns, titles, end)

    def _meaning(self, cell: str) -> tuple[str, int] | None:
        """A heading may carry a unit, a translation or a qualifier: 年龄（岁）, 姓名/Name, 日期（出生）."""
        head, *rest = re.split(r"[(（\[【/\n]", cell, maxsplit=1)
        return self._meanings.get(_key(cell)) or (self._qualified(head, rest[0]) if rest else None)

    def _qualified(self, head: str, qualifier: str) -> tuple[str, int] | None:
        if whole := self._whole(qualifier, head):
            return whole
        meaning, other = self._meaning(head), self._meanings.get(_key(qualifier))
        is_translation = meaning and other and meaning[0] == other[0]
        return meaning if _key(head) not in _VAGUE or is_translation or _HARMLESS.fullmatch(_key(qualifier)) else None

    def _grouped(self, group: str, cell: str) -> tuple[str, int] | None:
        """The meaning of a cell under a group's heading: 出生 over 日期, 基本信息 over 姓名, 年龄 over （岁）."""
        if meaning := self._qualified(cell, re.sub("信息|资料|details|information|info", "", _key(group))):
            return meaning
        if _HARMLESS.fullmatch(_key(cell)) or cell.startswith(("(", "（")):
            return self._meaning(group)
        alone = self._meaning(cell)
        return (alone[0], _LAST_RANK) if alone and _key(cell) not in _VAGUE_TIMES else None

    def _whole(self, first: str, second: str) -> tuple[str, int] | None:
        return self._meanings.get(_key(first + second)) or self._meanings.get(_key(second + first))


def _key(heading: str) -> str:
    return folded(heading).translate(_SIMPLIFIED)
