"""Turning the bytes of a file that a person saved into text."""

import io
import re
from itertools import islice
from pathlib import Path

lazy import chardet

from tonguereport.common.errors import InputError
from tonguereport.records import Note

# Big5 and Korean are left to the `encoding` setting: on a few names, a detector takes GBK for them too often.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gb18030", "cp1252")
_SAMPLE_LINES, _SAMPLE_BYTES = 5000, 500_000


def encoding_of(content: bytes, setting: str | None = None) -> str:
    """Unicode shows itself. Anything else is in the clinic's `setting`, or else GBK or Western text."""
    # chardet expects prose. Plain ids and dates, or 有 and 无 over and over, make it take Chinese for Western text.
    lines = (line for line in io.BytesIO(content) if not line.isascii() or b"\0" in line)
    start = b"".join(islice(lines, _SAMPLE_LINES))[:_SAMPLE_BYTES]
    words = dict.fromkeys(re.split(rb"(?<=[,;\t\n\d])", start))
    sample = b"".join(word for word in words if not word.isascii() or b"\0" in word)
    found = (chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8").lower()
    return found if found.startswith("utf") else setting or found


def read_text(path: Path, content: bytes, encoding: str | None = None) -> str:
    """Text as Notepad and Excel save it."""
    try:
        return content.decode(encoding_of(content, encoding))
    except UnicodeError as error:
        raise InputError(Note("error.encoding", {"path": str(path)})) from error
    except LookupError as error:
        raise InputError(Note("error.unknown_encoding", {"encoding": str(encoding)})) from error
