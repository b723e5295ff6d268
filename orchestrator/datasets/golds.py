"""Reads gold answers, and says which of them no reply could match."""

import re
from collections.abc import Sequence
from typing import Any

from ..answers import AnswerKind, ChoiceAnswer, LabelAnswer, MathAnswer, TextAnswer
from ..answers.statements import UnclosedBoxError, last_boxes, stated
from . import names
from .record import Cell, Record, as_structure, as_text, is_blank

_STATED = MathAnswer(last_number=False)
_AFTER_HASHES = re.compile(r"(?:^|\s)#### *(.+)\Z")
_WITH_NOUN = re.compile(r"(-?[\d./]+) \([a-z ]{3,}\)")  # 9 (apples)

_DECIMAL_COMMA = re.compile(r"[-+]?\d[\d. ]*,\d+ ?%?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_DOTTED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+")

_PLACEHOLDER = re.compile(
    r"NA|(?i:#?n/a|n\.a\.?|<na>|nan|null|tb[acd]|todo|missing|notfound|#[a-z/0]+[!?])|[-–—?.…_]+|\\N"
)
_MONTH = "(?:jan|feb|mar|mär|mrz|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
_SPOILED_DATE = re.compile(rf"\d\d?(?:-|\. ?){_MONTH}(?:-\d{{2,4}})?|{_MONTH}-\d\d", re.I)
_DATE = re.compile(r"(?:\d{4}-\d\d-\d\d|\d\d?([/.])\d\d?\1\d{4})(?:[ T]\d\d?:[\d:.]+Z?)?")
_LOST_DIGITS = re.compile(r"-?\d\.(?:\d{4,5}E|\d{13,16}[eE])\+\d\d")
_STRUCTURE = re.compile(r"\[\]\Z|[\[{]+[\"']")
_LATEX = re.compile(r"\$[^$]*\$|\\[a-zA-Z]+(?:\{[^{}]*\})?")
_WORD = re.compile(r"[^\W\d_\u3400-\u9fff]{2,}|[\u3400-\u9fff]{2}")
_MOST_WORDS = 5  # of a mathematical answer, outside its formulas


def gold_cells(record: Record, column: str | None, has_options: bool) -> list[Cell]:
    """The filled cells under the likeliest names that the row has."""
    if column:
        record.require_columns([column], "answer")
        return record.take([column], "answer")
    possible = [name for name in names.POSSIBLE_GOLDS if not (name in ("label", "correct") and is_verdict(record))]
    if has_options:
        tiers = ((*names.GOLDS, *names.OPTION_KEYS), names.LIKELY_GOLDS, *([name] for name in possible))
        found = ([cell for cell in record.take(tier, "answer") if record.used[cell[0]] == "answer"] for tier in tiers)
        return next(filter(None, found), [])
    return record.take(next(filter(record.columns, (names.GOLDS, names.LIKELY_GOLDS)), possible), "answer")


def is_verdict(record: Record) -> bool:
    """Whether the row's `label` grades a solution that the row records, as ProcessBench's and KTO's do."""
    if not (labels := [value for _, value in record.columns(("label", "correct")) if not is_blank(value)]):
        return False
    is_flag = as_text(labels[0]).lower() in ("true", "false", "0", "1", "-1")
    return bool(record.columns(["steps"]) or (is_flag and record.columns(("response", "completion", "generation"))))


def only_item(value: Any) -> Any:
    """The item of a list that holds one, however often; else None."""
    items = as_structure(value) if not isinstance(value, str) or _STRUCTURE.match(value) else None
    if isinstance(items, list) and len(set(map(as_text, items))) == 1 and not isinstance(items[0], list | dict):
        return items[0]
    return None


def final_answer(record: Record, text: str) -> str:
    """What a worked solution comes to: what follows its `####`, its last box, or the answer that it states."""
    if found := _AFTER_HASHES.search(text) or _WITH_NOUN.fullmatch(text):
        return found[1]
    try:
        if boxes := last_boxes(text):
            return ", ".join(box.text for box in boxes)
    except UnclosedBoxError:
        raise record.fault("the answer's last box is never closed") from None
    if not _STRUCTURE.match(text) and any(stated(text)) and (answer := _STATED.extract(text)):
        return answer.value
    return text


def plain_number(record: Record, gold: str, decimal_comma: bool | None) -> str:
    """With a decimal point. A table may come from a spreadsheet in any locale, so there a doubtful one is refused."""
    has_comma, has_dots = _DECIMAL_COMMA.fullmatch(gold), _DOTTED_THOUSANDS.fullmatch(gold)
    if decimal_comma and (has_comma or has_dots):
        return re.sub("[. ]", "", gold).replace(",", ".")
    if decimal_comma is None and record.delimiter is not None:
        is_likely = record.delimiter == ";"
        fix = "set dataset.decimal_comma to true or false"
        if has_comma and (is_likely or not _THOUSANDS.fullmatch(gold)):
            raise record.fault(f"the answer {gold} may be a decimal; {fix}")
        if has_dots and (is_likely or gold.count(".") > 1):
            raise record.fault(f"the answer {gold} may have dots between its thousands; {fix}")
    return gold


def why_unmatchable(gold: str, kind: AnswerKind, column: str = "COLUMN") -> str | None:
    """Why every answer of `kind` would be marked wrong against `gold`, if it would."""
    if isinstance(kind, ChoiceAnswer | LabelAnswer):
        allowed: Sequence[str] = kind.letters if isinstance(kind, ChoiceAnswer) else kind.labels
        return None if any(kind.matches(gold, answer) for answer in allowed) else f"is not one of {', '.join(allowed)}"
    if not isinstance(kind, MathAnswer | TextAnswer):
        return None
    if _PLACEHOLDER.fullmatch(gold):
        return "is a placeholder; fill it in or leave it empty"
    if _SPOILED_DATE.fullmatch(gold):
        return "looks like a fraction that a spreadsheet turned into a date; type it again as text"
    if _STRUCTURE.match(gold):
        item = f"{column}.{0 if gold.startswith('[') else 'KEY'}"
        return f"is a list or an object; name one item, as in dataset.answer={item}, or set answer=json"
    if isinstance(kind, TextAnswer):
        return f"is longer than answer.max_words={kind.max_words}" if len(gold.split()) > kind.max_words else None
    if _DATE.fullmatch(gold):
        return "is a date; set answer=text, or type it again as text if a spreadsheet made it one"
    if _LOST_DIGITS.fullmatch(gold) and not kind.tolerance:
        return "has lost digits, as a long number does in a spreadsheet; type it again as text"
    if _is_prose(gold):
        return 'is prose that marks no final answer; end it with "#### ANSWER", or name a column with dataset.answer'
    return None


def _is_prose(gold: str) -> bool:
    words = _WORD.findall(_LATEX.sub(" ", gold))
    is_sentence = len(words) > 1 and gold[0].isalpha() and gold.endswith((".", "。")) and any(map(str.isdigit, gold))
    is_working = "\\" not in gold and sum("=" in line for line in gold.splitlines()) > 1
    is_qualified_formula = gold.startswith("$") and not re.search(r"\.(?:\s|\Z)", gold)  # $f(x)=ax$, where $a$ is ...
    return (len(words) > _MOST_WORDS and not is_qualified_formula) or is_sentence or is_working
