"""Pick the result out of a sentence that holds several numbers."""

import re

from ..languages import LATIN, OR, one_of
from ..prose import is_negated
from .formulas import HAS_NUMBER, Formula, formulas, leading_formula
from .numerals import CURRENCY, MINUS
from .units import UNIT_WORDS

_PREPOSITION = one_of("""
    in at for after before over during within on per from with every across than out_of
    en por durante después_de pendant pour après dopo em nach für за через после
""")
_DETERMINER = r"(?:the|all|those|these|both|his|her|their|its|los|las|les|die|den)"
_ORDER = r"(?: (?:of|the|first|next|last|past|whole|entire|remaining|original|other))*"
_NUMBERED = "day|week|month|year|step|part"
_CIRCUMSTANCE = re.compile(
    rf"(?:{_PREPOSITION}(?: {_DETERMINER}| an?| each of)?|\b(?i:{_DETERMINER}|{_NUMBERED})){_ORDER} \Z"
    r"|\b(?:in|for|with|at|into) (?:\d+|an?) (?!total )[a-z]+ of \Z"
    r"|(?<!need)(?<!needs)(?<!ha[sd])(?<!have)(?<!going)(?<!able) to (?!be |get |obtain |give |reach |make )[a-z]+ \Z"
    r"|\b(?i:after|before|when|if|since|because|while|once|assuming|given)\b"
    r"(?:(?!\b(?:then|so|is|are|will)\b)[^,:;])*\Z"
)
_CONCLUDES = re.compile(r"\b(?:so|therefore|thus|hence|total of|leaving)\b|共")
_JUST_AFTER_NUMBER = re.compile(r"\d%?(?: [a-z]+){0,2} \Z")
_ADJECTIVE = re.compile(r"\d+-[a-z]{3}")  # a 5-day trip
_BOLD = re.compile(r"\*\*([^*]*\d[^*]*)\*\*")
_EITHER = re.compile(rf",? {OR} ")
_WHOLE_AND_PART = re.compile(r".*(?:hour|minute|feet|dollar|pound|year)s? and \d+ (?:min|sec|inch|cent|ounce|month)\w*")
_EQUALS = re.compile(r"(?<![<>])(?<! !)=|≈|\\approx|>>")
_IS_TYPESET = re.compile(r"[\\^_√π²³(<>≤≥≠]|!=|\d[a-z]\b|[a-z] ?[-+]")
_SIGNS = rf"(?:-|—|{MINUS})?(?:\\?[{CURRENCY}] ?)?-?"
_FROM_FIRST_NUMBER = re.compile(rf"{_SIGNS}(?<![{LATIN}\d])\.?{HAS_NUMBER.pattern}.*", re.DOTALL)
_UNKNOWN_UNIT = re.compile(rf"(?<=\d)(?![KMB]\Z) ?(?!(?:{UNIT_WORDS}|bn)\Z)[a-zA-Z]{{1,2}}\Z")
_UNRELATED = re.compile(r"(?<=\d{4}) (?=\d)|(?<=\d) (?=\d)(?!\d{3}(?!\d)|\d+/\d)")


def results(sentence: str) -> list[str]:
    """What the sentence may be reporting: its bold number, or those that are neither denied nor circumstances.

    In "she earns $90 in 6 days", the 6 is a circumstance.
    """
    if bold := [found for found in _BOLD.finditer(sentence) if not is_negated(sentence, found.start())]:
        sentence = bold[-1][1]
    found = [formula for formula in _joined(sentence) if not is_negated(sentence, formula.start)]
    main = [formula for formula in found if not _is_circumstance(sentence, formula)]
    conclusion = [formula for formula in main if "=" in formula.text or _CONCLUDES.search(sentence, 0, formula.start)]
    if conclusion:
        main = main[main.index(conclusion[-1]) :]
    elif not main:  # "After 2 days, it sells for $5 in 3 shops."
        main = ([formula for formula in found if ", " in sentence[: formula.start]] or found)[:1]
    return [value for formula in main if (value := _value(sentence, formula))]


def _joined(sentence: str) -> list[Formula]:
    """ "5 or 6", "between 5 and 6" and "5 hours and 6 minutes" are one result each."""
    found: list[Formula] = []
    for formula in formulas(sentence):
        if found and _belong_together(sentence, found[-1], formula):
            start = found.pop().start
            formula = Formula(sentence[start : formula.end], start, formula.end)
        found.append(formula)
    return found


def _belong_together(sentence: str, first: Formula, second: Formula) -> bool:
    gap = sentence[first.end : second.start]
    if gap == " and ":
        is_span = sentence.endswith("between ", 0, first.start)
        return is_span or bool(_WHOLE_AND_PART.fullmatch(sentence, first.start, second.end))
    is_working = "=" in first.text and "=" not in second.text
    return bool(_EITHER.fullmatch(gap)) and first.text[-1].isdigit() and not is_working


def _is_circumstance(sentence: str, formula: Formula) -> bool:
    if "=" in formula.text:
        return False
    is_remark = sentence.startswith("(", formula.start) and bool(_JUST_AFTER_NUMBER.search(sentence, 0, formula.start))
    is_aside = sentence.rfind("(", 0, formula.start) > sentence.rfind(")", 0, formula.start)
    if is_remark or is_aside or _ADJECTIVE.match(sentence, formula.start):
        return True
    return bool(_CIRCUMSTANCE.search(sentence, max(0, formula.start - 60), formula.start))


def _value(sentence: str, formula: Formula) -> str | None:
    """What a piece of working comes to."""
    if _EITHER.search(formula.text):
        return formula.text
    result = _EQUALS.split(formula.text)[-1].strip()
    if sentence.endswith("from ", 0, formula.start):
        result = result.rpartition(" to ")[2]
    if _IS_TYPESET.search(result) and (whole := leading_formula(result)[0]):
        return whole
    number = _FROM_FIRST_NUMBER.search(result) or _FROM_FIRST_NUMBER.search(formula.text)
    return _UNKNOWN_UNIT.sub("", _UNRELATED.split(number[0])[-1]) if number else None
