"""What the generator is asked, and what an evaluator is told of that."""

from dataclasses import replace

from ..answers import AnswerKind, MathAnswer, TextAnswer, read_answer
from ..backends import Message
from ..config.settings import Settings
from ..records.problem import Problem


def prompt_for(problem: Problem, settings: Settings, instruction: str) -> tuple[Message, ...]:
    """The system prompt, the solved examples, then the question. Each example is asked as the question is."""
    messages = problem.prompt(instruction)
    if not (settings.system or settings.examples):
        return messages
    system = [settings.system] if settings.system else []
    if messages[0].role == "system" and len(messages) > 1:
        system, messages = [*system, messages[0].content], messages[1:]
    turns = [Message("system", "\n\n".join(system))] if system else []
    for example in settings.examples:
        turns += [*Problem.of(example.question).prompt(instruction), Message("assistant", example.reply)]
    return (*turns, *messages)


def question_for_evaluator(problem: Problem, kind: AnswerKind) -> str:
    """The last message alone, if every reply before it states an answer, as solved examples do. Else the transcript."""
    replies = [message for message in problem.messages if message.role == "assistant"]
    if not replies or isinstance(kind, TextAnswer) or problem.messages[-1].role != "user":
        return problem.text
    if isinstance(kind, MathAnswer):
        kind = replace(kind, last_number=False)
    are_examples = all(not reply.tool_calls and read_answer(kind, reply.content) for reply in replies)
    return problem.messages[-1].content if are_examples else problem.text
