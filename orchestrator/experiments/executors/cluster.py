"""Problems spread over a Ray cluster, with one engine for each worker."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated

from pydantic import Field

from ...backends import ConfigError, Count, Name, one_line, options, require_extra
from .base import Workers

Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


@options
class Ray:
    """Spreads the problems over a Ray cluster."""

    workers: Count = 2  # each with its own engine
    address: Name | None = None  # of a running cluster, or "auto"; by default one is started on this machine
    cpus: Amount = 1  # for each worker
    gpus: Amount = 0  # for each worker

    @contextmanager
    def start(self, store: str | None) -> Iterator[Workers]:
        require_extra("ray", "ray")
        self._set_environment()
        import ray

        from .actors import RayWorkers

        with ExitStack() as stack:
            if not ray.is_initialized():
                stack.callback(ray.shutdown)
                self._connect()
            workers = RayWorkers(self.workers, {"num_cpus": self.cpus, "num_gpus": self.gpus}, store)
            stack.callback(workers.close)
            yield workers

    def _set_environment(self) -> None:
        """Ray reads these on import."""
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        if self.address is None:  # a cluster of our own keeps to loopback
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

    def _connect(self) -> None:
        import ray

        quiet = {"log_to_driver": False, "logging_level": "error"}
        try:
            if self.address:
                ray.init(self.address, **quiet)
                return
            with _kept_to_this_machine():
                ray.init("local", num_cpus=math.ceil(self.workers * self.cpus), include_dashboard=False, **quiet)
        except (ConnectionError, ValueError) as error:
            raise ConfigError(f"cannot use the Ray cluster: {one_line(error)}") from error
        if (gpus := ray.cluster_resources().get("GPU", 0)) < self.workers * self.gpus:
            raise ConfigError(f"the workers need {self.workers * self.gpus:g} GPUs, and this machine has {gpus:g}")


@contextmanager
def _kept_to_this_machine() -> Iterator[None]:
    """Even with the dashboard and usage statistics off, Ray's API server probes cloud metadata addresses.

    No setting stops that, and nothing here needs the server. The constant is for a Ray that was imported earlier.
    """
    from unittest.mock import patch

    with (
        patch("ray._private.node.Node.start_api_server"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
    ):
        yield
