"""Where a run's problems are solved."""

from .base import Assignment, Executor, Workers
from .cluster import Ray
from .local import Local

__all__ = ["Assignment", "Executor", "Local", "Ray", "Workers"]
