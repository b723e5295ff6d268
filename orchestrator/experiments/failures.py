"""Tells problems that fail from a set-up that does."""

from dataclasses import dataclass, field

from ..backends import FilteredError, InputError, RejectedError
from .solver import Outcome

_TOO_MANY_IN_A_ROW = 10


@dataclass
class Failures:
    in_a_row: int = 0
    latest: str | None = None  # the problem and its error
    ids: list[str] = field(default_factory=list)
    has_succeeded: bool = False
    _has_other_errors: bool = False  # than a server's rejection

    def note(self, outcome: Outcome, is_expected: bool) -> None:
        """Once a problem has succeeded, one that is refused for what it holds says nothing of the next."""
        if not (error := outcome.row["error"]):
            self.in_a_row, self.has_succeeded = 0, True
            return
        is_its_own = self.has_succeeded and issubclass(outcome.fault, RejectedError | InputError | FilteredError)
        self.in_a_row += not (is_expected or is_its_own)
        self.ids.append(outcome.row["id"])
        self.latest = f"problem {outcome.row['id']}: {error}"
        self._has_other_errors |= not issubclass(outcome.fault, RejectedError)

    @property
    def is_hopeless(self) -> bool:
        """Failures come back sooner than answers, so problems in flight finish, and one success lifts the stop."""
        return self.in_a_row >= _TOO_MANY_IN_A_ROW

    @property
    def are_all_rejections(self) -> bool:
        return bool(self.latest) and not (self.has_succeeded or self._has_other_errors)
