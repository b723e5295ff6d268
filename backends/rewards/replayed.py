"""Step scores read from a replay file."""

from functools import cached_property

from ..errors import ConfigError
from ..options import Name, options
from ..replay.backend import Replay


@options
class ReplayedSteps:
    path: Name | None = None  # by default the generator's file

    @cached_property
    def recorded(self) -> Replay | None:
        """Kept, since every question binds anew and the file is to be read once."""
        return Replay(self.path) if self.path else None

    def bind(self, generator: object, evaluator: object) -> Replay:
        if self.recorded is not None:
            return self.recorded
        if isinstance(generator, Replay):
            return generator
        raise ConfigError("prm=replay needs generator=replay, or prm.path")
