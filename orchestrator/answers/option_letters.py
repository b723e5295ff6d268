"""Read which options one line of text chooses, and which it rules out."""

import re
from typing import NamedTuple

from .languages import AND, DENIAL_AFTER, LATIN, NEGATION, OPTION, OR
from .prose import first_sentence

_DECORATION = re.compile(r"\\(?:text|math)[a-z]{0,2}\b|\\(?:left|right|q?quad)\b|\\[()\[\],;! ]|[*$`\"“”{}]|\b_+|_+\b")
_ARTICLE = r"(?:the|both|either|la|die|l['’]|a(?= [A-Z](?![-\w]| [a-z])))"
_ENDS = rf"(?![{LATIN}0-9]|['’]\w|[_^]\w|-[a-z]{{2}}|\.[a-z]\.)"
_LETTER = rf"(?P<opening>(?:{_ARTICLE} ?)?(?:{OPTION}:? ?)?['(\[]? ?)(?P<letter>[A-Za-z]){_ENDS}(?P<closing> ?[)\]'])?"
_LEADING = re.compile(rf"[\s(\[]*?{_LETTER}")
_RUN = re.compile(r"[ (\[]*([A-Z]{2,})[)\] ]*(?:[.。]|\Z)")
_HEDGE_WORDS = r"(?:(?:maybe|perhaps|possibly|probably|also|else) )?"
_NEXT = re.compile(
    rf"(?:[ ,，(]*(?P<either>{OR}|[/&、]|-(?=[A-Z]\b))|[ ,，]*{AND}| ?[,，;；+])? *{_HEDGE_WORDS}{_LETTER}"
)
_CONTINUES = re.compile(
    r"(?! - [a-z]{2}) *[-+^=/<>]? *(?!(?:because|since|as|is|are|and|or|both|which|with)\b)[a-z0-9]"
)
_OWN_CLAUSE = re.compile(rf" *(?:=|{DENIAL_AFTER}|(?:is|was|would|does|has|can|fails|lacks)(?:n['’]t|not)?\b)")
_NAMED = re.compile(rf"(?<![{LATIN}\d\\])(?:\(([A-Za-z])\)|{OPTION} ?\(?([A-Z]){_ENDS}\)?|([A-Z])\))")
_NEGATED = re.compile(rf"{NEGATION}(?:(?! but | so | however )[^,;，；:])*\Z")
_BARE_DENIAL = re.compile(rf"{NEGATION}(?: be)? ?(?=[A-Z]{_ENDS})")
_REJECTED = re.compile(
    rf" ?(?:(?:is|are) (?:incorrect|wrong|ruled out)|{DENIAL_AFTER}"
    r"|(?:is|are)(?: not|n['’]t) (?:correct|right|the answer))"
)
_JOINED = re.compile(rf"(?:{OR}|{AND}|[&、]) ?\Z")
_LABEL_END = re.compile(r"[.:。]|\s*\Z")


class Letters(NamedTuple):
    chosen: list[str]
    ruled_out: list[str]


def read_letters(line: str, options: str) -> Letters:
    """The letters that start the line, or else those that its first sentence names. Each is as the line writes it."""
    line = _DECORATION.sub("", line.replace(r"\ ", " ")).strip()
    if (run := _RUN.match(line)) and set(run[1]) <= set(options):  # "AC"
        return Letters(list(run[1]), [])
    if not (first := _leading(line)):
        return _named(first_sentence(line), options)
    letters, end = _listed_with(first["letter"], line, first.end(), options)
    if _REJECTED.match(line, end):
        return Letters(_named(line[end:], options).chosen, letters)
    if (later := _NAMED.search(line, end, end + 100)) and _is_alternative(line[end : later.start()], later):
        letters.append(later[later.lastindex or 0])  # "(A) 12 or (B) 13"
    names_an_option = any(letter.upper() in options for letter in letters)
    return Letters(letters if names_an_option else [], [])  # all of them, so that "N/A" does not choose A


def labels_line(line: str) -> bool:
    """Whether the line is a letter alone, or starts as an entry in a list of options does: "B) 12"."""
    line = _DECORATION.sub("", line).strip()
    first = _leading(line)
    return bool(first and (first["closing"] or _LABEL_END.match(line, first.end())))


def _leading(line: str) -> re.Match[str] | None:
    found = _LEADING.match(line)
    return None if not found or _is_word(found) else found


def _is_word(found: re.Match[str]) -> bool:
    """ "A farmer", "I think" and "b = 3" start with a letter too."""
    letter, line = found["letter"], found.string
    if found["closing"] or found["opening"].strip(" ([") or not (letter in "AI" or letter.islower()):
        return False
    is_article = letter == "a" and line[found.end() :][:2].strip().isupper()
    return is_article or bool(_CONTINUES.match(line, found.end()) and not _NEXT.match(line, found.end()))


def _listed_with(letter: str, line: str, end: int, options: str) -> tuple[list[str], int]:
    """The letter and those that directly follow it, as in "A, C or D", and where they end."""
    letters = [letter]
    while (following := _NEXT.match(line, end)) and _is_listed(following, letter, options):
        letters.append(following["letter"])
        end = following.end()
    return letters, end


def _is_listed(following: re.Match[str], first: str, options: str) -> bool:
    letter, line = following["letter"], following.string
    if letter.upper() not in options or letter.isupper() != first.isupper():
        return False
    if following["either"]:
        return True
    if not line[following.start() : following.start("letter")].strip():  # "A C", but not the option "(B) C"
        return line[following.start() - 1] == first and bool(_LABEL_END.match(line, following.end()))
    return not _is_word(following) and not _OWN_CLAUSE.match(line, following.end())


def _is_alternative(gap: str, later: re.Match[str]) -> bool:
    is_joined = _JOINED.search(gap) and first_sentence(gap) == gap and not _NEGATED.search(gap)
    return bool(is_joined and not _OWN_CLAUSE.match(later.string, later.end()))


def _named(sentence: str, options: str) -> Letters:
    found = Letters([], [])
    if (denial := _BARE_DENIAL.search(sentence)) and (bare := _leading(sentence[denial.end() :])):  # "not B"
        found.ruled_out.append(bare["letter"])
    end = 0
    while name := _NAMED.search(sentence, end):
        letters, end = _listed_with(name[name.lastindex or 0], sentence, name.end(), options)
        is_out = _NEGATED.search(sentence, max(0, name.start() - 100), name.start()) or _REJECTED.match(sentence, end)
        (found.ruled_out if is_out else found.chosen).extend(one for one in letters if one.upper() in options)
    return found
