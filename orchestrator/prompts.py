"""The prompts that evaluators see. Their wording is this project's, not the papers'."""

import re

ANSWER_CONFIDENCE = (
    "You will see a question, then a possible reasoning, then <sep>. "
    "When you see <sep>, reply with the final answer and nothing else.\n\n"
    "Question: {question}\n\nReasoning: {reasoning}\n\n<sep>"
)

CONSENSUS = (
    "Here are several responses to one question.\n\nQuestion: {question}\n\n{responses}\n\n"
    "Which response agrees most with the others? "
    'Reply with "The most consistent response is Response" and then its number.'
)
CONSENSUS_REPLY = "The most consistent response is Response"
VERDICT_NUMBER = (
    "A judge compared some numbered responses and wrote:\n\n{verdict}\n\n"
    'Which response did it rate highest? Reply with "Response" and then its number.'
)

FORCED_ANSWER = "The final answer is"  # leads a chain that has run out of thinking into its answer

VERDICT = (
    "Question: {question}\n\nProposed reasoning: {reasoning}\n\nProposed answer: {answer}\n\n"
    "Is the proposed answer correct? Reply Yes or No."
)


def fill(template: str, **values: str) -> str:
    """Replace each `{name}`, in one pass. Other braces, in the template or in the values, are only text."""
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), template)


def check_template(template: str, *names: str) -> None:
    if missing := [name for name in names if f"{{{name}}}" not in template]:
        raise ValueError(f"the template must contain {{{missing[0]}}}")
