"""Comparing ids and names, as different people and programs write them."""

import re
import unicodedata

from anyascii import anyascii

from tonguereport.records import Patient

#: Chinese characters and Korean syllables, for use between the brackets of a regular expression.
EAST_ASIAN = "\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"
# Characters that are spelt otherwise as a family name.
_FAMILY_READINGS = {"曾": "zeng", "单": "shan", "解": "xie", "仇": "qiu", "查": "zha", "区": "ou", "乐": "yue"}
_FAMILY_READINGS |= {"朴": "piao", "覃": "qin", "翟": "zhai", "缪": "miao", "盖": "ge", "吕": "lv lyu"}


def folded(text: str) -> str:
    """Text without the differences of case, width, spacing and punctuation that typing brings."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


def normal_id(text: str) -> str:
    """Chinese keyboards type full-width letters and digits, which mean the same."""
    return unicodedata.normalize("NFKC", text).strip()


def is_east_asian(name: str) -> bool:
    return bool(re.fullmatch(f"[{EAST_ASIAN}]+", folded(name)))


def full_name(*parts: str | None) -> str | None:
    """The parts of a name in this order, with spaces unless it is Chinese or Korean."""
    name = " ".join(filter(None, parts))
    return (name.replace(" ", "") if is_east_asian(name) else name) or None


def spellings(name: str) -> set[str]:
    """A name in plain letters, with the family name first and last: 王芳 gives wangfang and fangwang."""
    words = list(folded(name)) if is_east_asian(name) else re.split(r"[\s,]+", name.strip())
    readings = [[folded(anyascii(word)) for word in words]]
    readings += [[family, *readings[0][1:]] for family in _FAMILY_READINGS.get(words[0], "").split()]
    return {"".join(reading[start:] + reading[:start]) for reading in readings for start in (0, 1, -1)}


def same_name(first: str, second: str) -> bool:
    if is_east_asian(first) and is_east_asian(second):
        return folded(first) == folded(second)  # 王芳 and 王方 only sound alike.
    return folded(anyascii(first)) in spellings(second) or folded(anyascii(second)) in spellings(first)


def differ(first: Patient, second: Patient) -> bool:
    """Whether two records of one id cannot be the same person. A missing detail contradicts nothing."""
    names = first.name or "", second.name or ""
    if names[0] != names[1] and all(map(folded, names)) and not same_name(*names):
        return True
    if first.birth_date and second.birth_date and first.birth_date != second.birth_date:
        return True
    # A system's own code for a sex can only be compared with another such code.
    comparable = (first.sex in ("female", "male")) == (second.sex in ("female", "male"))
    return bool(first.sex and second.sex and comparable and first.sex != second.sex)
