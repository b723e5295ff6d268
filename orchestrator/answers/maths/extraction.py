"""Find the final mathematical answer in a reply."""

import re

from ..kind import Answer
from ..languages import CHECK, FINAL
from ..prose import first_sentence, sentences, unwrap
from ..statements import MAX_ANSWER_CHARS, NoAnswerError, Statement, has_box, last_boxes, stated
from .formulas import HAS_NUMBER, leading_formula
from .numerals import CURRENCY, DECIMAL, HAN_NUMBER, NUMBER_WORDS, THOUSANDS, with_decimal_point
from .results import results

_CJK = r"[^\W\x00-\u2e7f]"
_NUMBER = rf"(?:{THOUSANDS}(?!\d)(?:\.\d+)?|{DECIMAL})"
_AMOUNT = re.compile(rf"(-?)(?:\\?[{CURRENCY}] ?)?(-?{_NUMBER})(?: ?[{CURRENCY}]| dollars?|\\text\{{ ?dollars?\}})?")
_LATEX_GROUPING = re.compile(r"(?<=\d)(?<!\b0)(?:\{,\}|,\\!|\\,) ?(?=\d{3})")
_TIGHT_UNIT = re.compile(r"(?<=\d)(?=(?:m[²³]?|[gL]|m/s²?)\Z)")
_UP_TO_LAST_NUMBER = re.compile(rf".*{HAS_NUMBER.pattern}", re.DOTALL)
_ENDS_SENTENCE = re.compile(r"[*_]*(?: [^\W\d]+){0,2}[*_]* *(?:[.!。](?!\d).*)?", re.DOTALL)
_DESCRIBES = re.compile(
    r"[*_]*(?:[- ]digits?\b| (?:correct|right|sure|certain|accurate)\b| times (?:the|as|that)\b"
    r"|(?: \w+)? (?:\w+er than|(?:more|less) than|away from|short of)\b)"
)
_IS_SUBJECT = re.compile(rf"{_CJK}{{3,}}\d")  # as the 3 of 3天一共读了24页
_OPTION = re.compile(r"\(([A-Z])\)")
_TITLE = re.compile(r"[.:)*]+ +\w| [A-Z][a-z]")
_RETRACTION = re.compile(r"\b(?<!no )(?:wait|actually|mistake|wrong|incorrect|correction|sorry|oops|instead)\b", re.I)
_FINAL = re.compile(FINAL)
_CHECK = re.compile(rf"[\W_]*(?i:to |zur |let's |let me |we can )?(?:{CHECK}|(?i:note|explanation)\b)")
_COMMENT = re.compile(r", (?:which|[a-z]+ing(?<!leaving)|\S+(?: \w+){1,2} than) ")
_CLOSING_CHECK = re.compile(rf"\n[*_(]*(?:Zur )?{CHECK}[*_ ]*[:：][^\n]*\Z")
_WORKED_OUT = re.compile(r"= ?\\?\$?([\d,.]*\d)")
_ROUGHLY = re.compile(r"\A(?:about|approximately|around|roughly|~|Rs\.?|Rp\.?|RM|R(?=\$)|US(?=\$)) ?")
_STEP_NUMBER = re.compile(r"\bStep \d+|(?<=\n) {0,4}\d{1,2}[.)](?= [*A-Z])")
_LEADING_WORD = re.compile(
    rf"[*_]*(yes|no(?=[*_]*[,.!])|true|false|(?>{'|'.join(sorted(NUMBER_WORDS)[::-1]).replace(' ', '[- ]')}))\b"
    r"(?![- ](?:of|hundred|thousand|million|dozen|and a|half|third|quarter|fourth)|-)",
    re.I,
)
_ANSWER_LABEL = re.compile(r"(\\text[a-z]*\{)?(?:the )?(?:final )?answer(?: is:?|:) ?(?(1)\}) ?", re.I)
_SHORT_PHRASE = re.compile(rf"(?!an? |{_CJK}{{7}})[^\W\d_]+(?: [^\W\d_]+){{0,2}}")
_DELIMITED_WORD = re.compile(r"\$([a-zA-Z]+)\$\.?")


def find_answer(text: str, last_number: bool) -> Answer | None:
    """The last box, else the last stated value, else the last result. Raises `NoAnswerError` where unsure."""
    if boxes := last_boxes(text):
        statements = stated(text, boxes[-1].end)
        answer = _correction(text, boxes[-1], statements) or _boxed(text, boxes)
    else:
        statements = stated(text)
        span = _stated(text, statements) or (_last_result(text) if last_number else None)
        if not span or has_box(span):
            return None
        answer = _answer(span, text)
    return None if _is_denied(answer, text, statements) else answer


def _correction(text: str, box: Statement, statements: list[Statement]) -> Answer | None:
    """A number stated after the box replaces it if the box is retracted, or if that is the final answer."""
    for statement in statements:
        span = None if statement.is_conditional or _describes(statement) else _bare_value(statement)
        if span and HAS_NUMBER.search(span):
            is_final = not statement.is_sentence or _is_final(text, statement)
            is_alone = unwrap(first_sentence(statement.text)) == span and "." not in span  # A decimal only rounds.
            is_retracted = _RETRACTION.search(text, box.end, statement.start)
            return _answer(span, text) if is_retracted or (is_final and is_alone) else None
    return None


def _boxed(text: str, boxes: list[Statement]) -> Answer:
    values = dict.fromkeys(_answer(box.text, text, is_boxed=True).value for box in boxes) if boxes[1:] else {}
    if len(values) > 1:
        return Answer(", ".join(values), text[boxes[0].start : boxes[-1].end])
    span = boxes[-1].text
    if label := _ANSWER_LABEL.match(inner := unwrap(span)):
        span = inner[label.end() :] or span
    elif text.startswith("<answer>", boxes[-1].start):  # Tags often hold a sentence.
        span = _leading_value(span) or _only_result(span) or span
    return _answer(span, text, is_boxed=True)


def _stated(text: str, statements: list[Statement]) -> str | None:
    remark = None
    for statement in statements:
        if has_box(statement.text) or statement.denied is not None:  # An empty box only echoes the instruction.
            continue
        span = _bare_value(statement) if statement.is_terse else _leading_value(statement.text)
        # "The answer is positive", or "divisible by 3", may only describe a value that was stated earlier.
        is_remark = not span or (span == span.lower() and _SHORT_PHRASE.fullmatch(span) and not HAN_NUMBER.match(span))
        if not span and not statement.is_terse and (sentence := _concluding_sentence(text, statement)):
            span = _only_result(sentence)
        if is_remark and statement.is_sentence:
            remark = remark or span
        elif span and not _describes(statement):
            return span
    return remark


def _describes(statement: Statement) -> bool:
    """As "the answer is 2 digits long" does."""
    return statement.is_sentence and bool(_DESCRIBES.match(leading_formula(statement.text)[1]))


def _is_final(text: str, statement: Statement) -> bool:
    return bool(_FINAL.search(text, max(0, statement.start - 12), statement.start + len(statement.marker)))


def _is_denied(answer: Answer, text: str, statements: list[Statement]) -> bool:
    """Whether the reply's last word on this value is "the answer is not" it."""
    for statement in statements:
        span = statement.denied and leading_formula(statement.denied)[0]
        if span and _answer(span, text).value == answer.value and text.count(answer.span, statement.start) <= 1:
            return True
    return False


def _bare_value(statement: Statement) -> str | None:
    """A value with at most its noun before the sentence ends."""
    formula, rest = leading_formula(statement.text)
    is_heading = statement.is_terse and _TITLE.match(rest)
    return formula if _ENDS_SENTENCE.fullmatch(rest) and not is_heading else None


def _leading_value(line: str) -> str | None:
    formula, rest = leading_formula(_ROUGHLY.sub("", line))
    if formula:
        return None if _IS_SUBJECT.match(rest) else formula
    if word := _LEADING_WORD.match(line):
        return word[1]
    phrase = unwrap(first_sentence(line))
    return phrase if _SHORT_PHRASE.fullmatch(phrase) else None


def _concluding_sentence(text: str, statement: Statement) -> str | None:
    """The sentence of a statement that holds its result. None where "Answer:" only opens the working."""
    numbered = list(filter(HAS_NUMBER.search, sentences(statement.text)))
    if not numbered:
        return None
    worked_out = _WORKED_OUT.findall(text, 0, statement.start)[-1:]
    is_repeated = set(worked_out) & set(re.findall(_NUMBER, numbered[0].rstrip(".")))
    if is_repeated or _is_final(text, statement) or _CHECK.match(text, statement.end):
        return numbered[0]
    return None if HAS_NUMBER.search(text, statement.end) else numbered[-1]


def _only_result(sentence: str) -> str | None:
    found = set(results(_COMMENT.split(sentence)[0]) or results(sentence))
    if len(found) > 1:
        raise NoAnswerError
    return next(iter(found), None)


def _last_result(text: str) -> str | None:
    if len(text) < MAX_ANSWER_CHARS:
        if word := _DELIMITED_WORD.fullmatch(text):
            return word[1]
        formula, rest = leading_formula(text.strip())
        if formula and not formula.isalpha() and not rest.strip("*."):
            return formula
    steps = _STEP_NUMBER.sub("\n", _CLOSING_CHECK.sub("", text))
    if not (head := _UP_TO_LAST_NUMBER.match(steps)):
        return None
    before = steps[max(0, head.end() - MAX_ANSWER_CHARS) : head.end()].rpartition("\n")[2]
    line = before + steps[head.end() : head.end() + MAX_ANSWER_CHARS].partition("\n")[0]
    numbered = list(filter(HAS_NUMBER.search, sentences(line)))
    found = results(line if "**" in line else numbered[-1])
    return found[-1] if found else None


def _answer(span: str, reply: str, is_boxed: bool = False) -> Answer:
    if span.isdecimal():
        return Answer(span, span)
    value = " ".join(span.split())
    value = re.sub(r"\A(?:minus|negative) (?=\d)", "-", unwrap(value) or value)
    value = with_decimal_point(value, reply, is_boxed)
    if option := _OPTION.fullmatch(value):
        value = option[1]
    elif amount := _AMOUNT.fullmatch(_LATEX_GROUPING.sub("", value)):
        value = re.sub(r"(?<=\d)\.0*\Z", "", (amount[1] + amount[2]).replace(",", ""))
    elif not is_boxed and f"${span}$" not in reply:
        value = _TIGHT_UNIT.sub(" ", value)
    return Answer(value, span)
