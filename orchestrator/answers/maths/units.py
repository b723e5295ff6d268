"""Split a quantity into its number and its unit."""

import re

from .numerals import DECIMAL, SCALE, SCALES, THOUSANDS

PERCENT = "percent"

# Each entry is one unit's spellings; a plural in -s is implied. Any other noun, as in
# "7 apples", says what was counted and is ignored.
_SPELLINGS = """
    mm millimeter millimetre, cm centimeter centimetre, m meter metre, km kilometer kilometre,
    nm nanometer, inch inches in, ft foot feet, yd yard, mi mile, acre, hectare,
    mg milligram, g gram, kg kilogram, lb pound, oz ounce, ton tonne,
    ml milliliter millilitre, l liter litre, gal gallon, quart, pint, cup,
    ms millisecond, s sec second, min minute, h hr hour, day, week, month, yr year, am, pm,
    dollar usd, cent, euro, percent, deg degree, rad radian, celsius, fahrenheit,
    j joule, kj, ev, kev, mev, n newton, k kelvin, v volt, w watt, kw, hz hertz, khz, mhz,
    pa pascal, kpa, atm, mol mole, ohm, mph, kph, per, sq square, cu cubic
"""
_UNITS = {
    spelling + plural: entry.split()[0]
    for entry in _SPELLINGS.split(",")
    for spelling in entry.split()
    for plural in (("", "s") if len(spelling) > 1 else ("",))
}
_SAME = {"mph": ["mi", "h"], "kph": ["km", "h"], "sq": ["2"], "cu": ["3"], "per": []}
_SAME |= {"squared": ["2"], "cubed": ["3"]}
_NEEDS_NO_UNIT = ("squared", "cubed")
# Words after a number that change its value.
_NOT_UNITS = re.compile(
    r"\b(?:or|not|to|than|plus|minus|over|divided|factorial|root|half|halves|least|most"
    r"|(?:third|fourth|fifth|sixth|eighth|tenth|hundredth|thousandth)s?)\b"
)
UNIT_WORDS = "|".join(sorted((word for word in _UNITS if len(word) > 1 and word != "in"), key=len)[::-1])

_POWER = r"(?:\^\{-?\d\})?"
_LETTER_UNITS = "[mgshLJNKVW]"
_WORD = (
    r"(?:\\text\{(?:[^{}\d]|\^\{-?\d\})*\}"
    rf"|(?<![\\a-zA-Z])(?:{UNIT_WORDS}|eV|mL|[kM]?Hz|kJ|[AaPp]\.?[Mm]\.?)(?![a-zA-Z])"
    rf"|(?<=[\d ]){SCALE}"
    r"|(?<= )(?!(?:abcd?|xyz|pqr)\b)[^\W\d_]{3,}+|[^\W\x00-\u04ff]++"  # a noun, not a product
    r"|\\%|\^\\circ(?: ?[CF]\b)?|\\mu|\\Omega|\\AA)"
)
_AFTER_WORD = rf"(?:{_WORD}|(?<=[ /]){_LETTER_UNITS}\b|(?<= )(?:of|in|a|an|de|di)\b)"
_TAIL = rf"{_POWER}(?:(?:[ /.]|\\cdot)*+{_AFTER_WORD}{_POWER})*+ *"
_SUFFIX = re.compile(rf"(?!\\mu *\Z|\\Omega *\Z){_WORD}{_TAIL}\Z")
_AFTER_NUMBER = re.compile(
    rf"[-+]?(?:{THOUSANDS}(?:\.\d+)?|{DECIMAL})(?:\\cdot 10\^\{{-?\d+\}})? ({_LETTER_UNITS}\b|in\b){_TAIL}\Z"
)
_ORDINAL = re.compile(r"(\d+)(?:\^\{)?(?:\\text\{)?(?:st|nd|rd|th)\}*")
_IN_BASE = re.compile(r"(-?\d[\dA-F.]*)_\{(\d+)\}")
_TRIGONOMETRY = re.compile(r"\\(?:sin|cos|tan|cot|sec|csc)")
_PART = re.compile(rf"{SCALE}|[^\W\d_]+|\d")


def split_unit(text: str) -> tuple[str, str]:
    """Return (magnitude, unit). A scale word multiplies the magnitude; an unknown unit is ""."""
    if ordinal := _ORDINAL.fullmatch(text):
        return ordinal[1], ""
    if in_base := _IN_BASE.fullmatch(text):
        return in_base[1], f"base {in_base[2]}"
    if found := _AFTER_NUMBER.match(text):
        start = found.start(1)
    elif found := _SUFFIX.search(text):
        start = found.start()
    else:
        return text, ""
    magnitude, suffix = text[:start].rstrip(), text[start:].lower()
    if not re.search(r"(?:[\d})\]!]\.?|\\pi)\Z", magnitude) or _NOT_UNITS.search(suffix):
        return text, ""
    if _TRIGONOMETRY.search(magnitude) and suffix.startswith(r"^\circ"):
        return text, ""
    suffix = suffix.replace(r"\%", f" {PERCENT} ").replace(r"^\circ", " deg ").replace("per cent", PERCENT)
    words = _PART.findall(re.sub(r"\\text|\\cdot|\.", "", suffix.replace(r"\text", r" \text")))
    while words and (scale := SCALES.get(words[0]) or SCALES.get(words[0].removesuffix("s"))):
        magnitude, words = rf"({magnitude})\cdot {scale}", words[1:]
    if words and words[0] in _NEEDS_NO_UNIT:
        return text, ""
    return magnitude, _canonical(words)


def _canonical(words: list[str]) -> str:
    """The known units that `words` starts with: "square feet of carpet" is "2 ft"."""
    parts: list[str] = []
    for word in words:
        unit = _UNITS.get(word, word)
        if word not in _UNITS and word not in _SAME and len(word) > 2:
            break
        parts += _SAME.get(unit, [{"celsius": "c", "fahrenheit": "f"}.get(unit, unit)])
    return " ".join(sorted(part for part in parts if part != "1"))


def units_agree(gold: str, answer: str) -> bool:
    """A unit may be left out, wholly or in part ("dollars" for "dollars per day")."""
    first, second = set(gold.split()), set(answer.split())
    extra = first ^ second
    is_partial = (first <= second or second <= first) and not any(map(str.isdigit, extra))
    return not first or not second or is_partial
