"""The ordinary words that clinics put in the names of photos and folders, which are nobody's name."""

import re

from tonguereport.common.people import folded

#: Several begin like a name: 白苔, 高清, 周一.
CHINESE_WORDS = re.compile(
    "[白黄黃薄厚腻膩少无無剥剝]+苔|[白黄黃][厚薄]|舌[面象像头頭照诊診下底苔质質尖根边邊体體]?|[齿齒][痕印]|裂[纹紋]"
    "|[正侧側反背]面|[左右][侧側边邊]|[初复複復门門面会會]诊|[初複復門]診|[复複復][查拍]|[重补補]拍|治[疗療][前后後]?"
    "|[照图圖相]片|原[图圖]|截[图圖]|副本|微信|高[清光]|(?:周|星期|週)[一二三四五六日天末期]|[上中下]午|[今昨白][天日]"
    "|患者|病人|[医醫][生师師]|大夫|主任|常[规規]|方[案向]|黄疸|白平衡|[闪閃]光|[白黄]光|包含|成人|康[复復]|[时時][间間]"
    "|新建|文件夹?|[项項]目|安卓|[华華][为為]|(?:手|相)[机機]|[导導][出入]|[备備]份|[待已][处處]理|[拍][摄攝]|[采採]集"
    "|第[一二三四五六七八九十0-9]+[次批组組张張天周诊診]|(?:中[医醫]|[内內妇婦儿兒]|脾胃|[针針]灸)+科"
)
# A folder that is named with these holds many patients' photos.
_OF_BATCHES = """
    afternoon all am android archive backup batch camera canon capture clinic data december desktop download evening
    export exported february file folder friday hospital huawei image img import imported inbox incoming input ipad
    iphone january jpeg jpg july march monday morning new nikon november october original patients phone photo pic
    picture pm raw roll samsung saturday scan september sony sunday tcm thursday today tongue tuesday untitled upload
    wechat wednesday whatsapp yesterday
"""
_OF_PHOTOS = """
    about after again and angle apr april assessment at aug august back bad baseline before best black blurred blurry
    body bottom bright by case center centre check checkup close closeup coat coating color colour consult
    consultation control copy crop cropped current dark date day dec detail digital done dorsal dorsum down edge edit
    edited exam extended face far feb final first flash follow followup for fri from front frontal full galaxy good
    high in initial intake jan jul jun june last lateral left light low macro main mar mark marked may mon month mouth
    natural near next night no normal nov oct of old on open out pale patient pixel post pre profile record red repeat
    report retake return review right room root sample sat screen screenshot second sep session set shot side small
    study sublingual sun surface teeth test the third thu tip to tooth top treatment tue under underside up ventral
    version view visit wed week white wide with yellow zoom
"""
_BATCH_WORDS = frozenset(_OF_BATCHES.split())
_ENGLISH_WORDS = _BATCH_WORDS.union(_OF_PHOTOS.split())
_ROOM_BATCH_OR_DAY = re.compile(
    r"(?:诊室|診室|room|batch|week)[ _-]?\d+|\d+号?[诊診]室|\d+[-.]\d+|(?:20\d\d年?)?(?:\d\d?月(?:\d\d?[日号號])?)?$"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ _-]?20\d\d$",
    re.IGNORECASE,
)


def is_english_word(word: str) -> bool:
    return _is_among(word, _ENGLISH_WORDS)


def is_ordinary(name: str) -> bool:
    """Whether a folder's name is made of a clinic's ordinary words, rooms and days alone."""
    words = re.findall(r"[A-Za-z]+|[^A-Za-z]+", CHINESE_WORDS.sub(" ", _ROOM_BATCH_OR_DAY.sub("", name)))
    return all(not folded(word) or _is_among(word, _BATCH_WORDS) for word in words)


def _is_among(word: str, words: frozenset[str]) -> bool:
    return word.lower() in words or word.lower().removesuffix("s") in words
