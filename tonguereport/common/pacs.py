"""The `[pacs]` table of the settings file."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec

from tonguereport.common.errors import InputError
from tonguereport.records import Note

_KEYS = ("host", "port", "called_ae", "calling_ae", "tls", "ca_file", "certificate", "key")
_FILES = ("ca_file", "certificate", "key")
_AE_TITLE = re.compile(r"(?=.*\S)[ -\[\]-~]{1,16}")


@dataclass(frozen=True)
class Pacs:
    """`called_ae` is the PACS's title and `calling_ae` ours. `certificate` and `key` are for a PACS that asks."""

    host: Annotated[str, msgspec.Meta(pattern=r"^[\w.:-]+$")]
    port: Annotated[int, msgspec.Meta(ge=1, le=65535)]
    called_ae: str
    calling_ae: str = "TONGUEREPORT"
    tls: bool = False
    ca_file: str | None = None
    certificate: str | None = None
    key: str | None = None

    def __str__(self) -> str:
        return f"{self.called_ae}@{self.host}:{self.port}"

    @classmethod
    def from_settings(cls, table: Mapping[str, Any], settings_file: Path) -> Self:
        def refusal(name: str, **values: str) -> InputError:
            return InputError(Note(f"error.{name}", {"path": str(settings_file), **values}))

        try:
            pacs = msgspec.convert(table, cls, strict=False)
        except msgspec.ValidationError as error:
            raise refusal("pacs_table", cause=str(error), keys=", ".join(_KEYS)) from error
        if unknown := [key for key in table if key not in _KEYS]:
            raise refusal("pacs_table", cause=", ".join(unknown), keys=", ".join(_KEYS))
        for title in (pacs.called_ae, pacs.calling_ae):
            if not _AE_TITLE.fullmatch(title):
                raise refusal("pacs_title", title=title)
        files: dict[str, Any] = {
            name: str(settings_file.parent / os.path.expanduser(table[name])) for name in _FILES if table.get(name)
        }
        if files and not pacs.tls:
            raise refusal("pacs_without_tls", key=next(iter(files)))
        return replace(pacs, **files)
