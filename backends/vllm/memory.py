"""Shares out GPU memory among this process's vLLM engines, each of which takes its whole share at the start."""

from collections.abc import Sequence

from ..errors import ConfigError

DEFAULT_SHARE = 0.65  # leaves room for an evaluator or a reward model
_USABLE = 0.92
_LEAST = 0.05


class GpuShares:
    def __init__(self) -> None:
        self._claims: dict[object, tuple[Sequence[int], float]] = {}

    def claim(self, owner: object, model: str, devices: Sequence[int], share: float | None) -> float:
        """Without a `share`, the default or what the other engines have left, whichever is less."""
        taken = max(sum(held for on, held in self._claims.values() if device in on) for device in devices)
        granted = share or round(min(DEFAULT_SHARE, _USABLE - taken), 4)
        if taken and (granted < _LEAST or round(taken + granted, 4) > 1):
            raise ConfigError(
                f"{model} does not fit on GPU {', '.join(map(str, devices))}, of which another vLLM engine holds "
                f"{taken:.0%}; give each role its own devices, or values of memory that add up to about 0.9"
            )
        self._claims[owner] = (devices, granted)
        return granted

    def release(self, owner: object) -> None:
        self._claims.pop(owner, None)
