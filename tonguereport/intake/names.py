"""Telling people's names from the other words of paths and tables."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from typing import NamedTuple

from anyascii import anyascii

from tonguereport.common.people import EAST_ASIAN, folded, is_east_asian, same_name, spellings
from tonguereport.intake.vocabulary import CHINESE_WORDS, is_english_word
from tonguereport.records import Patient

# The common Chinese family names, or the first character of a double one, in simplified and then traditional form.
FAMILY_NAMES = frozenset(
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗郑梁谢宋唐许韩邓冯曹彭曾肖田董潘袁蔡蒋余于杜叶程魏苏吕丁任卢姚沈钟姜崔谭陆"
    "范汪廖石金韦贾夏付方邹熊白孟秦邱侯江尹薛闫雷龙黎史陶贺毛段郝顾龚邵万覃武钱戴严莫孔常汤向赖萧傅阎康易乔文施洪辛柯庄"
    "温季庞樊兰殷颜鲁倪葛章俞岳翟申耿聂伍安欧齐焦关毕尚邢路涂梅盛童包左祝纪舒屈阮游詹柳蓝甘苗凌牛宁霍裴成单曲谷靳穆滕解"
    "翁卓古简连华柴鲍管祁房时饶吉符冉蒙景项喻蒲牟艾司骆姬宫卜褚娄窦戚岑党费卫席芦查瞿麦池佟隋米佘臧桂闵诸慕仇朴区乐巫车"
    "張劉陳楊黃趙吳孫馬羅鄭謝許韓鄧馮蔣葉蘇呂盧鍾譚陸韋賈鄒龍賀顧龔萬錢嚴湯賴蕭閻喬莊溫龐蘭顏魯聶歐齊關畢紀藍簡連華駱麥"
)
_DOUBLE_FAMILY_NAMES = ("欧阳", "歐陽", "司马", "司馬", "司徒", "上官", "诸葛", "諸葛", "皇甫", "东方", "夏侯", "慕容")
# Words that begin like a name end in these, and names do not: 张口, 高烧, 连拍.
_NOT_IN_NAMES = frozenset(
    "腻膩糖药藥前后後时時病症炎痛淡紫滑燥湿濕虚虛次号號图圖色片血肿腫疗療检檢测測用的室"
    "上下口嘴唇牙拍照烧燒热熱便灯燈张張边邊期温溫区區院店楼樓份批组組汗痰咳尿食饭飯脉脈剂劑"
)
_ADDRESSES = ("女士", "先生", "小姐", "阿姨", "大爷", "大妈", "奶奶", "爷爷", "老师", "某", "某某")
_SUFFIXES = "左右前后後男女的"
_TITLED = re.compile(
    rf"(?<![a-z])(?:dr|doctor|prof)[\W_]+[a-z]+|[{EAST_ASIAN}]{{1,3}}(?:[医醫][生师師]|大夫|主任)", re.I
)
_EAST_ASIAN_RUN = re.compile(f"[{EAST_ASIAN}]+")
# Lists pad a name of two characters to the width of three.
_SPACED_NAME = re.compile(rf"(?<![{EAST_ASIAN}])([{EAST_ASIAN}]) +([{EAST_ASIAN}])(?![{EAST_ASIAN}])")
_LONGEST_NAME = 4


class Mention(NamedTuple):
    """A name in a path, and the roster's patients who bear it. A stranger's has none."""

    name: str
    ids: tuple[str, ...]


def looks_like_chinese_name(word: str) -> bool:
    family = 2 if word.startswith(_DOUBLE_FAMILY_NAMES) else int(word[:1] in FAMILY_NAMES)
    return bool(family) and len(word) - family in (1, 2) and _NOT_IN_NAMES.isdisjoint(word[family:])


def could_mean(word: str, name: str) -> bool:
    """Whether a name in a path may be this person's: 王女士 for 王芳, 王小东 for a masked 王*东, Lee for Ann Lee."""
    is_masked = bool(re.fullmatch(re.escape(name.replace("＊", "*")).replace(r"\*", "."), word))
    is_part = not is_east_asian(word) and _words_of(word) <= _words_of(name)
    return same_name(word, name) or is_masked or is_part or (word[0] == name[0] and word[1:] in _ADDRESSES)


def _words_of(name: str) -> set[str]:
    """In plain letters. Each Chinese character is a word."""
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", anyascii(name))}


class NameIndex:
    """Finds people's names in the parts of a path."""

    def __init__(self, patients: Iterable[Patient]) -> None:
        self._ids: dict[str, dict[str, None]] = defaultdict(dict)
        self.mentions = cache(self._mentions)
        self._staff: set[str] = set()
        self._latin_words: set[str] = set()
        for patient in patients:
            if patient.name:
                for spelling in {folded(patient.name), *spellings(patient.name)}:
                    self._ids[spelling][patient.id] = None
                self._latin_words |= set() if is_east_asian(patient.name) else _words_of(patient.name)
            for text in filter(None, (patient.physician, patient.department)):
                self._staff |= {folded(text), CHINESE_WORDS.sub("", folded(text))}

    def _mentions(self, part: str) -> tuple[Mention, ...]:
        """Each name of the roster in a folder's or file's name, and whatever else looks like a person's name."""
        part = _SPACED_NAME.sub(r"\1\2", _TITLED.sub(" ", part))
        chinese = [mention for run in _EAST_ASIAN_RUN.findall(part) for mention in self._in_run(run)]
        return (*chinese, *self._in_words(re.findall(rf"[^\W\d_{EAST_ASIAN}]+", part)))

    def is_staff(self, name: str) -> bool:
        return folded(name) in self._staff or bool(_TITLED.fullmatch(name))

    def _in_words(self, words: list[str]) -> Iterator[Mention]:
        start, others = 0, []
        while start < len(words):
            ends = range(min(len(words), start + _LONGEST_NAME), start, -1)
            end = next((end for end in ends if folded(anyascii("".join(words[start:end]))) in self._ids), None)
            if end and len(name := " ".join(words[start:end])) > 1:
                yield Mention(name, tuple(self._ids[folded(anyascii(name))]))
            others.append("" if end else words[start])
            start = end or start + 1
        yield from self._strangers(others)

    def _strangers(self, words: list[str]) -> Iterator[Mention]:
        """Two capitalised words that no clinic would use otherwise, or one that is part of a patient's name."""
        words = [piece for word in words for piece in re.split("(?<=[a-z])(?=[A-Z])", word)]
        for is_proper, run in groupby(
            words, lambda word: word[1:].islower() and word.istitle() and not is_english_word(word)
        ):
            name = " ".join(run)
            if is_proper and (" " in name or _words_of(name) <= self._latin_words) and not self.is_staff(name):
                yield Mention(name, ())

    def _in_run(self, run: str) -> Iterator[Mention]:
        for word in [run] if run in self._ids else CHINESE_WORDS.split(run):
            word = word if word in self._ids or len(word) < 3 else word.rstrip(_SUFFIXES)
            if word in self._ids:
                yield Mention(word, tuple(self._ids[word]))
            elif looks_like_chinese_name(word):
                yield from () if self.is_staff(word) else (Mention(word, ()),)
            elif names := self._within(word):
                yield from (Mention(name, tuple(self._ids[name])) for name in names)

    def _within(self, word: str) -> list[str]:
        pieces = [word[start : start + length] for start in range(len(word)) for length in (2, 3, 4)]
        names = dict.fromkeys(piece for piece in pieces if piece in self._ids)
        return [name for name in names if not any(name != other and name in other for other in names)]
