"""Small copies of the installed Chinese font, to keep PDFs small and quick.

WeasyPrint embeds an entry for every glyph up to the last one used, and a CJK font has 65,000. That costs about 150 KB
and 60 ms for each weight in each PDF. A copy with only the characters that clinics use has a ninth of them.
"""

import os
import re
import shutil
import subprocess

import uharfbuzz

FAMILY = "Report Chinese"
_INSTALLED = "Noto Sans CJK SC,Microsoft YaHei,PingFang SC:lang=zh-cn"
_MSYS2 = r"C:\msys64\ucrt64\bin;C:\msys64\mingw64\bin"
# Each CSS weight with its number in fontconfig.
_WEIGHTS = {"normal": 80, "bold": 200}
_VERTICAL_METRICS = (b"vhea", b"vmtx", b"VORG")
_CHINESE = re.compile("[\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]")


def chinese_in(text: str) -> set[str]:
    return set(_CHINESE.findall(text))


def everyday_characters() -> set[str]:
    """The characters of GB 2312, and the spaces and marks that Pango leaves in the font of the text around them."""
    codes = (bytes([row, cell]) for row in range(0xA1, 0xF8) for cell in range(0xA1, 0xFF))
    shared = map(chr, (*range(0x20, 0x100), *range(0x2000, 0x2070)))
    return {*"".join(code.decode("gb2312", "ignore") for code in codes), *shared}


def _fc_match() -> str:
    """On Windows it is not on the path, but beside the Pango that WeasyPrint loads."""
    folders = os.environ.get("WEASYPRINT_DLL_DIRECTORIES", _MSYS2)
    return shutil.which("fc-match", path=folders) or "fc-match"


def reduced_fonts(characters: set[str]) -> dict[str, bytes]:
    """A font for each weight. Without fontconfig's command there is none, and the installed font is used whole."""
    fonts = {}
    for weight, number in _WEIGHTS.items():
        try:
            match = [_fc_match(), "--format", "%{index} %{file}", f"{_INSTALLED}:weight={number}"]
            index, path = subprocess.check_output(match, encoding="utf-8").split(" ", 1)
            wanted = uharfbuzz.SubsetInput()
            wanted.unicode_set.update(map(ord, characters))
            # WeasyPrint takes a glyph's place in the font for its CID, so the two must stay equal.
            wanted.flags |= uharfbuzz.SubsetFlags.CFF_IDENTITY_CHARSET
            # Every PDF would otherwise pay for taking these out, or carry them.
            wanted.flags |= uharfbuzz.SubsetFlags.DESUBROUTINIZE | uharfbuzz.SubsetFlags.NO_HINTING
            wanted.drop_table_tag_set.update(int.from_bytes(table) for table in _VERTICAL_METRICS)
            wanted.layout_feature_tag_set.clear()
            fonts[weight] = uharfbuzz.subset(
                uharfbuzz.Face(uharfbuzz.Blob.from_file_path(path), int(index)), wanted
            ).blob.data
        except OSError, ValueError, RuntimeError, subprocess.CalledProcessError:
            return {}
    return fonts
