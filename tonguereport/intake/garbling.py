"""Noticing that a roster or a DICOM header was read in the wrong encoding, so that no name is printed garbled."""

import re
from collections.abc import Iterable

from tonguereport.common.people import EAST_ASIAN
from tonguereport.intake.names import FAMILY_NAMES, looks_like_chinese_name

_KOREAN_FAMILY_NAMES = frozenset(
    "김이박최정강조윤장임한오서신권황안송류전홍고문양손배백허유남심노하곽성차주우구민진나지엄채원천방공현함변"
)
_FEWEST_KOREAN_SYLLABLES = 6


def is_misread(names: Iterable[str]) -> bool:
    """Whether these names, read as GBK or Western text, are mostly what the bytes of another encoding give."""
    verdicts = [_is_garbled(name) for name in names if not name.isascii()]
    return any(verdicts) and sum(verdicts) * 2 >= len(verdicts)


def _is_garbled(name: str) -> bool:
    if not re.search(f"[{EAST_ASIAN}]", name):
        return bool(re.search(r"[^ -~À-ɏ‘’“”–]|[×÷]|[^ -~]{3}", name)) or sum(map(str.isascii, name)) * 2 < len(name)
    if re.search(f"[^{EAST_ASIAN} -~·•（），、　]|[a-z][{EAST_ASIAN}][a-z]", name):
        return True  # 朝в for 陳志, or J閞鬽e for Jérôme.
    # Korean gives ordinary Chinese characters, 辫刮霖 for 김민준, and only the family name tells.
    start = name[0].encode("gb18030")
    is_foreign = (
        start.decode("cp949", "replace") in _KOREAN_FAMILY_NAMES or start.decode("cp950", "replace") in FAMILY_NAMES
    )
    return is_foreign and name[0] not in FAMILY_NAMES


def is_misread_prose(text: str) -> bool:
    """The same of notes. Read as GBK, Big5 gives rare characters, and Korean only those whose pinyin is a to r."""
    if not re.search(f"[{EAST_ASIAN}]", text):
        return bool(re.search(r"[^\0-~]{3}", text))
    codes = [character.encode("gb2312", "ignore") for character in set(text) if not character.isascii()]
    rare = sum(not code or 0xA4 <= code[0] < 0xB0 for code in codes)
    is_korean = len(codes) >= _FEWEST_KOREAN_SYLLABLES and all(b"\xb0" <= code < b"\xc9" for code in codes)
    return rare * 3 > len(codes) or is_korean


def has_only_gbk_names(content: bytes) -> bool:
    """A name or two are too little for a detector: 郑伟 in GBK is also sound UTF-8 and sound Western text."""
    runs = (run[0] for run in re.finditer(rb"[\x80-\xff]+", content))
    return not content.isascii() and all(
        looks_like_chinese_name(run.decode("gb2312", "replace")) and _is_garbled(run.decode(errors="replace"))
        for run in runs
    )
