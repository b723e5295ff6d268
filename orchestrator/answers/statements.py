"""Find the places where a reply says "this is my answer", whatever the answer's kind.

Every pattern and window is bounded, so the work is linear in the reply's length.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from .kind import Answer
from .languages import NEGATION, REMARK
from .markers import markers
from .prose import is_negated, unframed

MAX_ANSWER_CHARS = 2000
_MAX_MARKERS = 64

_BOX = re.compile(r"\\(?:boxed|fbox|framebox)(?![a-zA-Z])\s{0,3}|<answer>|<\|begin_of_box\|>")
_BOX_ENDS = {"<answer>": "</answer>", "<|begin_of_box|>": "<|end_of_box|>"}
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_BARE_BOX = re.compile(r"-?\d+(?:[./]\d+)?")
_PLACEHOLDER = re.compile(r"[\s.?_…]*|(?:\\text\{)?[<\[]?(?:your |final )*answer(?: here)?[>\]}]*", re.I)
_BETWEEN_BOXES = re.compile(r"(?:[\s$,]|\\[()\[\],; ]|\\q?quad|\\text\{\s*(?:and|or)\s*\}|and|or|\w(?:_\w)?\s*=)*")
_JOINER = re.compile(r"(?<!\\),|and|or")

_HEADING = re.compile(r"(?:^|\n)[#*_ ]*(?:step \d+: )?(?:the )?(?:final )?\Z", re.IGNORECASE)
_SUPPOSED = re.compile(
    r"\b(?:if|whether|suppose|assume|assuming|hope|wrong|incorrect|previous|earlier)"
    r"(?: that)?(?: the| my| our| your| this)?(?: final| correct)? \Z",
    re.IGNORECASE,
)
_DOUBTED = re.compile(r"(?:not|n['’]t) (?:think|believe)(?: that)? the(?: final| correct)? \Z")
_CONDITION = re.compile(r"\b(?:if|had|were|otherwise|without)\b(?:[^.\n]|\.\d)*\Z", re.IGNORECASE)
_LEAD = re.compile(r"(?:[*_]{1,3}:?(?=\s)|[\s:}]|\\[ ,;]|\\q?quad\b)*")
_NUMBERED_STEP = re.compile(r"[*_: \r]*\n\s*1[.)] +\S")
_CODE_FENCE = re.compile(r"```(?!text|plain|markdown|latex|output)[a-z+]{1,12}\r?\n")
_DISPLAY = re.compile(r"\$\$.+?\$\$|\\\[.+?\\\]", re.DOTALL)
_NOT_AN_ANSWER = re.compile(
    r"(?:correct|incorrect|right|wrong|reasonable|consistent|valid|also|unclear"
    rf"|as follows|the following|below|above|that|because|given|based|in the|boxed)\b|{REMARK}",
    re.IGNORECASE,
)
_DENIAL = re.compile(rf"[*_]*(?:(?:\w+ly|is|can|should|must|would) ?)?{NEGATION}[*_]*(?: be| equal to)? *+(?![.,]|\Z)")


@dataclass(frozen=True)
class Statement:
    start: int
    end: int
    text: str
    """A box's content, or the line that follows a marker."""
    marker: str = ""
    is_conditional: bool = False
    """As in "if there were four, the answer would be 8"."""

    @property
    def denied(self) -> str | None:
        """What follows "the answer is not"."""
        is_name = self.is_sentence and self.text[:2].istitle()  # Never Land
        denial = _DENIAL.match(self.text) if self.marker and not is_name else None
        return self.text[denial.end() :] if denial else None

    @property
    def is_sentence(self) -> bool:
        """ "The answer is" may go on to describe the answer, where "Answer:" gives it."""
        return self.marker[-1:].isalpha() and self.marker not in ("answer", "answers")

    @property
    def is_terse(self) -> bool:
        """`####` and `A:` also start headings and options, so count only before a bare value."""
        return self.marker in ("####", "a:")


class NoAnswerError(Exception):
    """The reply ends on something that is no answer, such as a hedge, so nothing earlier in it counts."""


class UnclosedBoxError(NoAnswerError):
    """The reply breaks off inside its last box."""


def last_boxes(text: str) -> list[Statement]:
    """The last box, and those listed with it ("box, box and box"), in order."""
    boxes: list[Statement] = []
    for marker in reversed(deque(_BOX.finditer(text), _MAX_MARKERS)):
        content, end = _read_box(marker)
        if end is None and not boxes:
            raise UnclosedBoxError
        if _PLACEHOLDER.fullmatch(content) or is_negated(text, marker.start()):
            continue
        if boxes and not (end and _is_list_gap(text[end : boxes[0].start])):
            break
        boxes.insert(0, Statement(marker.start(), end or 0, content.strip()))
    return boxes


def has_box(text: str) -> bool:
    return bool(_BOX.search(text))


def _read_box(marker: re.Match[str]) -> tuple[str, int | None]:
    """A box's content and where the box ends: None if it never does."""
    start = marker.end()
    window = marker.string[start : start + MAX_ANSWER_CHARS]
    if closer := _BOX_ENDS.get(marker[0]):
        content, closed, _ = window.partition(closer)
        return content, start + len(content + closer) if closed else None
    if not window.startswith("{"):
        content = bare[0] if (bare := _BARE_BOX.match(window)) else ""
        return content, start + len(content)
    depth = 0
    for brace in _BRACE.finditer(window):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return window[1 : brace.start()], start + brace.end()
    return "", None


def _is_list_gap(gap: str) -> bool:
    return len(gap) < 50 and bool(_JOINER.search(gap) and _BETWEEN_BOXES.fullmatch(gap))


def stated(text: str, start: int = 0) -> list[Statement]:
    """What follows "the answer is", "Answer:", `####` or a closing "A:", the weightiest first."""
    return _by_weight(following(text, markers(text, start)))


def following(text: str, spans: Iterable[tuple[int, int]]) -> list[Statement]:
    """The statements that the markers at `spans` introduce."""
    found = (_statement(text, *span) for span in deque(spans, _MAX_MARKERS))
    return [statement for statement in found if statement]


def _statement(text: str, start: int, end: int) -> Statement | None:
    before = text[max(0, start - 50) : start]
    window = text[end : end + MAX_ANSWER_CHARS]
    rest = _LEAD.sub("", window, count=1)
    display = _DISPLAY.match(rest)
    line = display[0] if display else rest.partition("\n")[0].rstrip()
    name = text[start:end].lower().strip("*_} \n")
    is_aside = (
        (name[-1] not in ":：" and _NOT_AN_ANSWER.match(line))
        or _SUPPOSED.search(before)
        or _is_in_code(text, start)
        or (name in ("answer", "answers") and window[:1].isspace() and not _HEADING.search(before))
        or _NUMBERED_STEP.match(window)
        or (name == "a:" and line != rest.rstrip())
    )
    if is_aside or not (content := unframed(line)):
        return None
    if ":" not in name and _DOUBTED.search(before):
        content = f"not {content}"
    is_conditional = "would" in name and bool(_CONDITION.search(text, max(0, start - 200), start))
    return Statement(start, end + len(window) - len(rest) + len(line), content, name, is_conditional)


def _by_weight(statements: list[Statement]) -> list[Statement]:
    """From last to first, but what holds only under a condition comes after the rest."""
    return sorted(statements, key=lambda statement: (statement.is_conditional, -statement.start))


def _is_in_code(text: str, position: int) -> bool:
    """In a program, `answer = 42` states nothing."""
    fence = text.rfind("```", 0, position)
    return fence >= 0 and bool(_CODE_FENCE.match(text, fence))


def marked(text: str, others: Iterable[Statement] = ()) -> list[Statement]:
    """The last box, the statements and `others`, the weightiest first. Differing boxes in a list are a hedge."""
    boxes = last_boxes(text)
    if len({box.text for box in boxes}) > 1:
        raise NoAnswerError
    statements = [one for one in (*stated(text), *others) if not one.is_terse and not has_box(one.text)]
    return _by_weight(statements + [box for box in boxes if not has_box(box.text)])


def last_marked(text: str, read: Callable[[str], Answer | None]) -> Answer | None:
    """The weightiest box or statement that `read` accepts, unless the reply goes on to deny it."""
    denied = []
    for statement in marked(text):
        if statement.denied is not None and ":" not in statement.marker:
            denied.append(read(statement.denied))
        elif answer := read(statement.text):
            if answer in denied:
                raise NoAnswerError
            return answer
    return None


def or_none(read: Callable[..., Answer | None], *arguments: object) -> Answer | None:
    """What `read` returns, or None if it finds that the reply has no answer."""
    try:
        return read(*arguments)
    except NoAnswerError:
        return None
