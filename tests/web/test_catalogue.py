"""The station's words: all there in both languages, and none left over."""

import re
import tomllib

from support import ROOT
from tonguereport.common.messages import catalogue

SOURCES = [*ROOT.glob("templates/station/*.html"), *ROOT.glob("tonguereport/[wc]*/*.py")]
TEXT = "".join(path.read_text(encoding="utf-8") for path in SOURCES)


def test_every_message_that_a_page_names_exists_in_both_languages():
    pages = "".join(path.read_text(encoding="utf-8") for path in SOURCES if {"station", "web"} & set(path.parts[-2:]))
    named = set(re.findall(r"""\b(?:t|say|Note)\(["'](\w+)\.(\w+)["']""", pages))
    assert len(named) > 150
    for language in ("en", "zh"):
        assert {(section, name) for section, name in named if name not in catalogue(language)[section]} == set()


def test_no_message_is_left_over():
    own = tomllib.loads((ROOT / "tonguereport/locales/en/station.toml").read_text(encoding="utf-8"))
    put_together = {"weekday", "progress", "need", "conclusion"}
    words = set(re.findall(r"\w+", TEXT))
    assert [f"{section}.{name}" for section in own.keys() - put_together for name in own[section].keys() - words] == []
