"""Telling people's names from the other words of paths and tables."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from anyascii import anyascii

from tonguereport.common.people import EAST_ASIAN, folded, same_name, spellings
from tonguereport.records import Patient

# The common Chinese family names, or the first character of a double one, in simplified and then traditional form.
_FAMILY_NAMES = frozenset(
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗郑梁谢宋唐许韩邓冯曹彭曾肖田董潘袁蔡蒋余于杜叶程魏苏吕丁任卢姚沈钟姜崔谭陆"
    "范汪廖石金韦贾夏付方邹熊白孟秦邱侯江尹薛闫雷龙黎史陶贺毛段郝顾龚邵万覃武钱戴严莫孔常汤向赖萧傅阎康易乔文施洪辛柯庄"
    "温季庞樊兰殷颜鲁倪葛章俞岳翟申耿聂伍安欧齐焦关毕尚邢路涂梅盛童包左祝纪舒屈阮游詹柳蓝甘苗凌牛宁霍裴成单曲谷靳穆滕解"
    "翁卓古简连华柴鲍管祁房时饶吉符冉蒙景项喻蒲牟艾司骆姬宫卜褚娄窦戚岑党费卫席芦查瞿麦池佟隋米佘臧桂闵诸慕仇朴区乐巫车"
    "張劉陳楊黃趙吳孫馬羅鄭謝許韓鄧馮蔣葉蘇呂盧鍾譚陸韋賈鄒龍賀顧龔萬錢嚴湯賴蕭閻喬莊溫龐蘭顏魯聶歐齊關畢紀藍簡連華駱麥"
)
_KOREAN_FAMILY_NAMES = frozenset(
    "김이박최정강조윤장임한오서신권황안송류전홍고문양손배백허유남심노하곽성차주우구민진나지엄채원천방공현함변"
)
# What clinics write beside a name. Several begin like one: 白苔, 高清, 周一.
_WORDS = re.compile(
    "[白黄黃薄厚腻膩少无無剥剝]+苔|舌[面象像头頭照诊診下底苔质質尖根边邊体體]?|[齿齒][痕印]|裂[纹紋]|[正侧側反背]面|[左右][侧側边邊]"
    "|[初复複復门門面会會]诊|[初複復門]診|[复複復][查拍]|[重补補]拍|治[疗療][前后後]?|[照图圖相]片|原[图圖]|截[图圖]|副本|微信|高清"
    "|(?:周|星期|週)[一二三四五六日天末]|[上中下]午|今[天日]|患者|病人|[医醫][生师師]|大夫|主任|常[规規]|方[案向]|黄疸"
    "|白平衡|[闪閃]光|[白黄]光|包含|成人|康[复復]|[时時][间間]|文件夹?|[项項]目|安卓|[华華][为為]"
)
_ENGLISH_WORDS = re.compile(r"photos?|images?|pictures?|tongues?|patients?|today|morning|afternoon|clinic|[ap]m")
_NOT_IN_NAMES = frozenset("腻膩糖药藥前后後时時病症炎痛淡紫滑燥湿濕虚虛次号號图圖色片血肿腫疗療检檢测測用的室")
_ADDRESSES = ("女士", "先生", "小姐", "阿姨", "大爷", "大妈", "奶奶", "爷爷", "老师", "某", "某某")
_SUFFIXES = "左右前后後男女的"
_TITLED = re.compile(
    rf"(?<![a-z])(?:dr|doctor|prof)[\W_]+[a-z]+|[{EAST_ASIAN}]{{1,3}}(?:[医醫][生师師]|大夫|主任)", re.I
)
_EAST_ASIAN_RUN = re.compile(f"[{EAST_ASIAN}]+")
# Lists pad a name of two characters to the width of three.
_SPACED_NAME = re.compile(rf"(?<![{EAST_ASIAN}])([{EAST_ASIAN}]) +([{EAST_ASIAN}])(?![{EAST_ASIAN}])")
_ROOM_OR_DAY = re.compile(
    r"(?:诊室|診室|room) ?\d+|\d+号?[诊診]室|(?:20\d\d年?)?(?:\d\d?月(?:\d\d?[日号號])?)?$|\d+[-.]\d+", re.I
)
_LONGEST_NAME = 4


class Mention(NamedTuple):
    """A name in a path, and the roster's patients who bear it. A stranger's has none."""

    name: str
    ids: tuple[str, ...]


def looks_like_chinese_name(word: str) -> bool:
    return len(word) in (2, 3) and word[0] in _FAMILY_NAMES and _NOT_IN_NAMES.isdisjoint(word)


def could_mean(word: str, name: str) -> bool:
    """Whether a name in a path may be this person's: 王女士 for 王芳, or 王小东 where a roster masks it as 王*东."""
    is_masked = bool(re.fullmatch(re.escape(name.replace("＊", "*")).replace(r"\*", "."), word))
    return same_name(word, name) or is_masked or (word[0] == name[0] and word[1:] in _ADDRESSES)


def is_misread(names: Iterable[str]) -> bool:
    """Whether these names, read as GBK or Western text, are mostly what the bytes of another encoding give."""
    verdicts = [_is_garbled(name) for name in names if not name.isascii()]
    return any(verdicts) and sum(verdicts) * 2 >= len(verdicts)


def _is_garbled(name: str) -> bool:
    if not _EAST_ASIAN_RUN.search(name):
        return bool(re.search(r"[^ -~À-ɏ‘’“”–]|[×÷]|[^ -~]{3}", name)) or sum(map(str.isascii, name)) * 2 < len(name)
    if re.search(f"[^{EAST_ASIAN} -~·•（），、　]|[a-z][{EAST_ASIAN}][a-z]", name):
        return True  # 朝в for 陳志, or J閞鬽e for Jérôme.
    # Korean gives ordinary Chinese characters, 辫刮霖 for 김민준, and only the family name tells.
    start = name[0].encode("gb18030")
    is_foreign = (
        start.decode("cp949", "replace") in _KOREAN_FAMILY_NAMES or start.decode("cp950", "replace") in _FAMILY_NAMES
    )
    return is_foreign and name[0] not in _FAMILY_NAMES


class NameIndex:
    """Finds people's names in the parts of a path."""

    def __init__(self, patients: Iterable[Patient]) -> None:
        self._ids: dict[str, dict[str, None]] = defaultdict(dict)
        self._staff: set[str] = set()
        for patient in patients:
            if patient.name:
                for spelling in {folded(patient.name), *spellings(patient.name)}:
                    self._ids[spelling][patient.id] = None
            for text in filter(None, (patient.physician, patient.department)):
                self._staff |= {folded(text), _WORDS.sub("", folded(text))}

    def mentions(self, part: str) -> list[Mention]:
        """Each name of the roster in a folder's or file's name, and each other word that looks like a Chinese name."""
        part = _SPACED_NAME.sub(r"\1\2", _TITLED.sub(" ", part))
        found = [mention for word in _EAST_ASIAN_RUN.findall(part) for mention in self._in_run(word)]
        words, start = re.findall(rf"[^\W\d_{EAST_ASIAN}]+", part), 0
        while start < len(words):
            ends = range(min(len(words), start + _LONGEST_NAME), start, -1)
            end = next((end for end in ends if folded(anyascii("".join(words[start:end]))) in self._ids), None)
            if end and len(name := " ".join(words[start:end])) > 1:
                found.append(Mention(name, tuple(self._ids[folded(anyascii(name))])))
            start = end or start + 1
        return found

    def is_staff(self, name: str) -> bool:
        return folded(name) in self._staff or bool(_TITLED.fullmatch(name))

    def _in_run(self, run: str) -> Iterator[Mention]:
        for word in [run] if run in self._ids else _WORDS.split(run):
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


def is_ordinary(name: str) -> bool:
    """Whether a folder's name is made of a clinic's ordinary words, rooms and days alone."""
    return not _ENGLISH_WORDS.sub("", _WORDS.sub("", folded(_ROOM_OR_DAY.sub("", name))))
