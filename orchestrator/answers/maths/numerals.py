"""Numbers as different countries write them: 1.250,5 and 12'500, 3万 and 2 Millionen."""

import re
import unicodedata
from decimal import Decimal

from ..languages import DECIMAL_COMMA_WORDS, LATIN
from ..statements import NoAnswerError

THOUSANDS = r"[1-9]\d{0,2}(?:,\d{3})+"
DECIMAL = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
CURRENCY = "$€£¥₹₩₽₺"
MINUS = "(?:(?:minus|negative|menos|moins|meno|минус) |[负負]|マイナス)"

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: value for value, word in enumerate(_SMALL.split())}
NUMBER_WORDS |= {
    f"{tens} {ones}".removesuffix(" zero"): 10 * place + digit
    for place, tens in enumerate(_TENS.split(), 2)
    for digit, ones in enumerate(_SMALL.split()[:10])
}

_SCALE_WORDS = {
    12: "dozen dutzend docena docenas douzaine douzaines dozzine dúzias",
    10**2: "hundred",
    10**3: "thousand tausend mil mille mila duizend ribu nghìn ngàn тысяча тысячи тысяч тыс हज़ार हजार হাজার ألف آلاف",
    10**5: "lakh लाख লাখ লক্ষ",
    10**6: "million millionen mio millón millones milione milioni milhão milhões miljoen milyon juta triệu"
    " миллион миллиона миллионов млн مليون ملايين ล้าน",
    10**7: "crore करोड़ কোটি",
    10**9: "billion bn milliard milliarde milliarden mrd miliardo miliardi bilhão bilhões miljard milyar miliar tỷ"
    " миллиард миллиарда миллиардов млрд مليار",
    10**12: "trillion",
}
SCALES = {word: scale for scale, words in _SCALE_WORDS.items() for word in words.split()}
SCALE = rf"(?i:{'|'.join(sorted(SCALES, key=len, reverse=True))})s?(?![{LATIN}а-я])"

# 千 also begins the names of units, as kilo- does.
MYRIAD = r"(?:[十万萬亿億억]|百(?![分帕])|千(?![克米瓦卡焦帕赫伏升])|[백천]|만(?!큼))"
_HANGUL = {"백": 100, "천": 1000, "만": 10**4, "억": 10**8}
_HAN_DIGITS = "〇零一二两三四五六七八九"
_MYRIAD_PART = re.compile(rf"[\d.]+|[{_HAN_DIGITS}]|{MYRIAD}")
_WITH_MYRIADS = re.compile(rf"(?<![\d.])(?:\d{{1,4}}(?:\.\d+)? ?{MYRIAD}+ ?)+(?:\d{{2,4}}(?![\d.]))?")
HAN_NUMBER = re.compile(rf"[{_HAN_DIGITS}十](?:[{_HAN_DIGITS}]?{MYRIAD}|零)*[{_HAN_DIGITS}]?(?![{_HAN_DIGITS}])")

_QUANTITY = re.compile(rf"((?:\w ?= ?)?-?(?:\\?[{CURRENCY}] ?)?-?)(\d[\d.,'’ ]*\d)((?:\D|\^\{{?\d)*)")
_SPACED = re.compile(r"[1-9]\d{0,2}(?:[ '’]\d{3})+(?:[.,]\d+)?")
_DOTTED = re.compile(r"[1-9]\d{0,2}(?:(?:\.\d{3}){2,}(?:,\d+)?|\.\d{3},\d\d?)")
_INDIAN = re.compile(r"[1-9]\d?(?:,\d\d)+,\d{3}(?:\.\d+)?")
_THREE_PLACES = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_ONE_COMMA = re.compile(r"(\d{1,9}),(\d{1,9})")
_DECIMAL_COMMA_LANGUAGE = re.compile(DECIMAL_COMMA_WORDS)
_LANGUAGE_SAMPLE = 400


def with_decimal_point(value: str, reply: str, is_boxed: bool) -> str:
    """A quantity, rewritten as English writes it. Raises `NoAnswerError` where its separator has two readings."""
    quantity = _QUANTITY.fullmatch(value)
    if not quantity or quantity[2].isdigit():
        return value
    before, number, after = quantity.groups()
    if _SPACED.fullmatch(number):
        number = re.sub("[ '’]", "", number).replace(",", ".")
    elif _DOTTED.fullmatch(number):
        number = number.replace(".", "").replace(",", ".")
    elif _INDIAN.fullmatch(number) and (not is_boxed or ",0" in number):
        number = number.replace(",", "")
    elif _THREE_PLACES.fullmatch(number):
        number = _three_places(number, is_boxed) if _has_decimal_commas(reply) else number
    elif pair := _ONE_COMMA.fullmatch(number):
        is_amount = bool(after.strip() or before.strip("- ")[-1:] in tuple(CURRENCY))
        may_be_list = is_boxed or (0 < int(pair[1]) < int(pair[2]) and not number.endswith("0") and not is_amount)
        number = number if may_be_list and not _has_decimal_commas(reply) else number.replace(",", ".")
    return before + number + after


def _has_decimal_commas(reply: str) -> bool:
    return bool(_DECIMAL_COMMA_LANGUAGE.search(reply, max(0, len(reply) - _LANGUAGE_SAMPLE)))


def _three_places(number: str, is_boxed: bool) -> str:
    """In German, 1.250 is a count, as no decimal ends in 0. Models write 3.142 and 3,142 with either meaning."""
    if number.endswith("0"):
        return re.sub("[.,]", "", number)
    if is_boxed:
        return number
    raise NoAnswerError


def without_myriads(text: str) -> str:
    """3万5千 and 十八 as 35000 and 18."""
    if (whole := HAN_NUMBER.match(text)) and len(text) - whole.end() <= (len(whole[0]) > 1):
        return _from_myriads(whole) + text[whole.end() :]
    return _WITH_MYRIADS.sub(_from_myriads, text)


def _from_myriads(numeral: re.Match[str]) -> str:
    """A scale multiplies the smaller terms before it."""
    terms: list[Decimal] = []
    follows_digit = False
    for part in _MYRIAD_PART.findall(numeral[0]):
        value = Decimal(part if part.isascii() else _HANGUL.get(part) or unicodedata.numeric(part, 2))  # 两 is 2
        if not part.isascii() and value >= 10:
            smaller = terms.pop() if terms and (follows_digit or terms[-1] < value) else Decimal(0)
            while terms and terms[-1] < value:
                smaller += terms.pop()
            value *= smaller or 1
        follows_digit = part.isascii()
        terms.append(value)
    return f"{Decimal(sum(terms)).normalize():f}"
