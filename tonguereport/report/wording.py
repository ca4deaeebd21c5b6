"""How numbers, times and users' text are written on a page."""

import datetime
import re

# No font draws these. Word and Excel write the first group for a line break, and the overrides of direction in the
# second would turn the text after them round.
_LINE_BREAKS = re.compile("[\x0b\x0c\x85\u2028\u2029]")
_CONTROLS = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]")


def percent(share: float) -> str:
    """A model is never certain, so rounding must not make it look so."""
    return "<1%" if share < 0.01 else ">99%" if share > 0.99 else f"{share:.0%}"


def moment(at: datetime.datetime) -> str:
    """This computer's time, with its offset: the zones' own names are ambiguous, and CST is Shanghai and Chicago."""
    local = at.astimezone()
    return f"{local:%Y-%m-%d %H:%M} {datetime.timezone(local.utcoffset() or datetime.timedelta())}"


def without_controls(text: str) -> str:
    return _CONTROLS.sub("", _LINE_BREAKS.sub("\n", text))


def css_string(text: str) -> str:
    """Text for a CSS `content`, with everything escaped that could end the string or the style sheet."""
    return '"' + re.sub(r"[^\w ]", lambda found: f"\\{ord(found[0]):06x} ", without_controls(text)) + '"'
