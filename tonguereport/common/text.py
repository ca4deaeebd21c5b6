"""Turning the bytes of a file that a person saved into text."""

import re
from pathlib import Path

import chardet

from tonguereport.common.errors import InputError

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gb18030", "cp1252")


def read_text(path: Path, content: bytes, encoding: str | None = None) -> str:
    """Text as Notepad and Excel save it, in Western or Chinese settings."""
    # chardet expects prose. Plain ids and dates, or 有 and 无 over and over, make it take Chinese for Western text.
    words = dict.fromkeys(re.split(rb"(?<=[,;\t\n\d])", content))
    sample = b"".join(word for word in words if not word.isascii() or b"\0" in word)
    encoding = encoding or chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=_ENCODINGS)["encoding"]
    try:
        return content.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8, UTF-16, GBK or Western text. Save it as UTF-8.") from error
