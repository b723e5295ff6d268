"""TRL's GRPOTrainer, with the PROGRS advantage in place of its own.

TRL has no hook for advantages, and would centre again whatever a reward function returns. So this overrides private
methods, and the project pins TRL's minor version.
"""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

import torch
from accelerate.utils import gather_object
from datasets import Dataset
from transformers import PrinterCallback, TrainerCallback, set_seed
from trl import GRPOTrainer

from .. import runtime
from ..backends import StepScorer
from .advantages import progrs_advantages
from .data import Data, Task, TaskSet
from .prompts import Prompts
from .rollouts import Grade, Rollout, judge, summarise
from .settings import Progrs, TrainSettings

_FROM_TRL = (
    "loss",
    "grad_norm",
    "entropy",
    "clip_ratio/region_mean",
    *(f"sampling/importance_sampling_ratio/{of}" for of in ("min", "mean", "max")),
)


class SeedEachStep(TrainerCallback):
    """A step's rollouts then depend on neither evaluations nor where the run was resumed."""

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        set_seed(hash((args.seed, state.global_step, replica_of(args))) % 2**32)


def replica_of(args: Any) -> int:
    """Which copy of the model this process is part of. The shards of one copy must draw the same random numbers."""
    of_training = args.parallelism_config.tp_size if args.parallelism_config else 1
    of_vllm = args.vllm_tensor_parallel_size if args.use_vllm and args.vllm_mode == "colocate" else 1
    return int(args.process_index // max(of_training, of_vllm))


class _EvaluateFirst(TrainerCallback):
    def __init__(self, trainer: "ProgrsTrainer") -> None:
        self.trainer = trainer

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.global_step == 0:
            self.trainer.report({})


class ProgrsTrainer(GRPOTrainer):
    def __init__(
        self,
        settings: TrainSettings,
        data: Data,
        prompts: Prompts,
        prm: StepScorer | None,
        on_row: Callable[[dict[str, float]], None],
        **arguments: Any,
    ) -> None:
        assert isinstance(settings.task, Progrs)
        self.settings, self.task, self.data = settings, settings.task, data
        self.prompts, self.prm, self.on_row = prompts, prm, on_row
        self.verdicts: list[Grade] = []  # of the latest step, from all processes
        super().__init__(
            reward_funcs=self.outcome,
            train_dataset=Dataset.from_list([task._asdict() for task in data.train.tasks]),
            processing_class=prompts.chat.tokenizer,
            callbacks=[SeedEachStep(), _EvaluateFirst(self)],
            **arguments,
        )
        self.remove_callback(PrinterCallback)

    def outcome(self, prompts: list[str], completion_ids: list[list[int]], **columns: Any) -> list[float]:
        """TRL's reward function. It sees one process's rollouts, and a group can straddle processes."""
        rollouts = self._read(list(map(Task, columns["question"], prompts, columns["gold"])), completion_ids)
        own = runtime.run(judge(self.data.train.kind, self.prm, rollouts))
        self.verdicts = gather_object(own)
        return [float(verdict.correct) for verdict in own]

    def _generate_and_score_completions(self, inputs: list[dict[str, Any]]) -> dict[str, Any]:
        batch: dict[str, Any] = super()._generate_and_score_completions(inputs)
        if self.task.uses_prm:
            size, first = self.num_generations, self.accelerator.process_index * len(inputs)
            groups = (self.verdicts[at : at + size] for at in range(0, len(self.verdicts), size))
            advantages = [advantage for group in groups for advantage in self._advantages(group)]
            batch["advantages"] = batch["advantages"].new_tensor(advantages[first : first + len(inputs)])
            self._logs["advantages"].extend(advantages)  # pushes out TRL's own
        return batch

    def _advantages(self, group: Sequence[Grade]) -> list[float]:
        correct, scores, task = [v.correct for v in group], [v.step_scores or () for v in group], self.task
        return progrs_advantages(correct, scores, task.lambda_prm, centering=task.centering, coherence=task.coherence)

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            self.report(logs | summarise(self.verdicts, self.task.coherence), start_time)
        else:
            super().log(logs, start_time)

    def report(self, logs: dict[str, float], start_time: float | None = None) -> None:
        """Add held-out Pass@1 where it is due, then tell the trackers and `on_row`."""
        step = self.state.global_step // self.task.updates
        logs["rollouts"] = step * self.args.generation_batch_size
        if step % self.task.eval_every == 0 or step == self.task.steps:
            logs |= self.measure_heldout()
        ours = [name for name in logs if name not in ("epoch", "learning_rate")]
        super().log(logs, start_time)  # adds TRL's figures
        self.on_row({"step": step} | {name: logs[name] for name in (*ours, *_FROM_TRL) if name in logs})

    def measure_heldout(self) -> dict[str, float]:
        """The mean accuracy of single rollouts, sampled as in training; over several sets, the mean of theirs."""
        was_training = self.model.training
        self.model.eval()
        set_seed(self.args.seed + replica_of(self.args))
        shares = {name: self._pass1(tasks) for name, tasks in self.data.heldout.items()}
        self._metrics["eval"].clear()
        self.model.train(was_training)
        by_set: Mapping[str, float] = {f"heldout_pass1/{name}": share for name, share in shares.items()}
        return {"heldout_pass1": fmean(shares.values()), **(by_set if len(shares) > 1 else {})} if shares else {}

    def _pass1(self, heldout: TaskSet) -> float:
        rows = [task for task in heldout.tasks for _ in range(self.task.eval_samples)]
        processes, correct = self.accelerator.num_processes, []
        size = len(rows) if self.use_vllm else self.args.per_device_eval_batch_size * processes
        for at in range(0, len(rows), size):
            batch = rows[at : at + size]
            share = -(-len(batch) // processes)  # every process must take part in every call
            own = (batch * processes)[self.accelerator.process_index * share :][:share]
            with torch.no_grad():
                completion_ids = self._generate([task.prompt for task in own])[1]
            verdicts = runtime.run(judge(heldout.kind, None, self._read(own, completion_ids)))
            correct += gather_object([verdict.correct for verdict in verdicts])[: len(batch)]
        return fmean(correct)

    def _read(self, tasks: Sequence[Task], completion_ids: Sequence[list[int]]) -> list[Rollout]:
        return [self.prompts.rollout(task, ids) for task, ids in zip(tasks, completion_ids, strict=True)]

    def _tokenize_prompts(self, prompts: list[str]) -> tuple[list[list[int]], None]:
        return [list(self.prompts.ids(prompt)) for prompt in prompts], None

    def _send_telemetry(self) -> None:
        """Nothing is sent."""

    def create_model_card(self, *_: Any, **__: Any) -> None:
        """TRL's would say that the model was trained with GRPO."""
