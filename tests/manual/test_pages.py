"""The manual against the product: its links, its commands, and the words that it quotes."""

import re
import shlex

import click
import pytest

from support import ROOT
from tonguereport.cli import main
from tonguereport.common.messages import catalogue

DOCS = ROOT / "docs"
PAGES = [*ROOT.glob("*.md"), *DOCS.glob("*.md"), ROOT / "weights/README.md", ROOT / "examples/README.md"]
CODE_BLOCK = re.compile(r"^ *```.*?```", re.DOTALL | re.MULTILINE)
SUFFIXES = {"en": ".md", "zh": ".zh.md"}
#: Errors of one sentence that need no cure beside it, since they state a rule or ask for something.
PLAIN_RULE = re.compile(
    r"^(Give|Name|Choose|Confirm|Add) | (must|needs?|has 1 to|at most|may have|is not (a|one|\w+ \w+ \w+'s))\b"
    r"|password|account|has no assessed|No photo in the archive|not a known term"
)


def text_of(page):
    return page.read_text(encoding="utf-8")


def messages(lang):
    """Each message by its key, with … for each value."""
    return {
        f"{section}.{name}": re.sub(r"\{\w+\}", "…", text if isinstance(text, str) else text[-1])
        for section, texts in catalogue(lang).items()
        for name, text in texts.items()
    }


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", CODE_BLOCK.sub("", text_of(page)))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r'\]\(([^)\s]+)\)|src="([^"]+)"', CODE_BLOCK.sub("", text_of(page)))
    for link in map("".join, found):
        if ":" not in link:
            file, _, anchor = link.partition("#")
            yield (page.parent / file if file else page).resolve(), anchor


def test_no_link_is_dead():
    dead = [
        (page.name, target.name, anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert dead == []


def test_every_file_of_the_manual_is_linked():
    linked = {target for page in PAGES for target, _ in links(page) if target != page.resolve()}
    assert {file.resolve() for file in DOCS.glob("[!.]*")} - linked == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_commands_and_their_options_exist(page):
    text = text_of(page).replace("\\\n", " ")
    lines = re.findall(r"(?m)^ *(?:\S*/)?tonguereport (.*)", "\n".join(CODE_BLOCK.findall(text)))
    for line in lines + re.findall(r"`tonguereport ([^`]+)`", text):
        command, words = main, shlex.split(line, comments=True)
        while isinstance(command, click.Group) and words and words[0].isalpha():
            command = command.commands[words.pop(0)]
        command.make_parser(click.Context(command)).parse_args(words)


@pytest.mark.parametrize("lang", SUFFIXES)
def test_the_guide_uses_the_words_on_the_screen(lang):
    on_screen = {re.sub(r" ?[(（]…[)）]", "", text) for text in messages(lang).values()}
    assert set(re.findall(r"\*\*(.+?)\*\*", text_of(DOCS / f"clinic-guide{SUFFIXES[lang]}"))) - on_screen == set()


def explained(lang):
    """The keys of the messages whose beginnings the troubleshooting page quotes."""
    tables = re.findall(
        r"\| (?:Message|提示信息) \|.*\n.*\n((?:\|.*\n)+)", text_of(DOCS / f"troubleshooting{SUFFIXES[lang]}")
    )
    quotes = [quote for row in "".join(tables).splitlines() for quote in row.split("|")[1].strip().split("<br>")]
    texts = messages(lang)
    keys = {quote: {key for key, text in texts.items() if text.startswith(quote)} for quote in quotes}
    assert [quote for quote in quotes if not keys[quote]] == [], "No message begins like this any more"
    return set().union(*keys.values())


@pytest.mark.parametrize("lang", SUFFIXES)
def test_troubleshooting_has_every_fault_that_does_not_say_its_own_cure(lang):
    wanted = {
        key
        for key, text in messages("en").items()
        if key.startswith(("failure.", "conflict.", "unreadable."))
        or (key.startswith("error.") and ". " not in text and not PLAIN_RULE.search(text))
    }
    assert wanted - explained(lang) == set()
