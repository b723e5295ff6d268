"""The one loop: observe the candidates, ask the strategy what is still worth doing, and do it."""

import asyncio
from collections.abc import Coroutine, Sequence
from functools import partial
from typing import Any

from ..answers import MathAnswer, amatches
from ..answers.expected import allows_free_text
from ..backends import BackendError, Spend
from ..measures import Measure
from ..records.candidate import Candidate
from ..records.fork import Fork
from ..records.pool import Pool
from ..records.problem import Problem, derived_seed
from ..records.result import Result, Usage
from ..records.trace import Trace
from ..strategies import Decision, Plan
from ..strategies.levels import in_levels
from .calls import CountedCalls
from .chains import Chains
from .meter import Meter
from .outcome import result_of
from .playback import Playback
from .prompt import question_for_evaluator
from .requests import Requests
from .roles import Roles
from .telemetry import span


class Search:
    """One question on one generator."""

    def __init__(
        self, problem: Problem, roles: Roles, trace: Trace, earlier: Usage, given: Sequence[str] | None = None
    ) -> None:
        self.settings, self.roles, self.trace = roles.settings, roles, trace
        self._changed = asyncio.Event()
        requests = Requests(problem, roles, chains_given=given is not None)
        self.kind, self.steering = requests.kind, requests.steering
        self.calls = CountedCalls(roles, question_for_evaluator(problem, self.kind))
        self.playback = Playback(self._changed.set)
        self.chains = Chains(requests, self.calls, self.playback, given)
        self.meter = Meter(self.settings, trace, self.calls, earlier)
        self.pool = Pool(
            problem,
            len(given) if given else self.settings.k,
            self.settings.prune,
            derived_seed(self.settings.seed, problem.text),
            allows_free_text(self.kind) or (roles.has_check and isinstance(self.kind, MathAnswer)),
            roles.has_check,
        )
        self.strategy = in_levels(self.settings.strategy, self.kind)
        self.plan = Plan()
        self._tasks: set[asyncio.Task[None]] = set()
        self._done: list[asyncio.Task[None]] = []  # of those, since the strategy was last asked
        self._num_roots = 0  # that `Plan.chains` has asked for

    async def run(self) -> Result:
        try:
            decision = await self._decide()
            if decision and not decision.winner and self._force_answers():
                decision = await self._decide()
        finally:
            await self._cancel_all()
        decision = decision or await self._decide_early()
        return result_of(decision, self.pool, self.roles, self.usage, self.trace, self.meter.limit)

    @property
    def usage(self) -> Usage:
        return self.meter.usage(sum((candidate.spend for candidate in self.pool.candidates), Spend()))

    async def _decide(self) -> Decision | None:
        """None if a deadline or budget runs out first."""
        while isinstance(step := await self._ask_strategy(), Plan):
            if self.meter.has_run_out:
                return None
            self._act(step)
            await self._next_change()
        return step

    def _force_answers(self) -> bool:
        """With no winner, the chains that ran out while thinking are made to answer. False if there are none."""
        unfinished = [] if self.meter.has_run_out else list(filter(self.chains.can_force, self.pool.candidates))
        for candidate in unfinished:
            self.chains.force(candidate)
            self.trace.add("force", candidate.index)
            self._spawn(self._generate(candidate))
        self.pool.recount()
        return bool(unfinished)

    async def _ask_strategy(self) -> Plan | Decision:
        if self.settings.strategy.needs.votes:
            await self.pool.count_votes(partial(amatches, self.kind))
        step: Plan | Decision = self.strategy.plan(self.pool)
        return step

    def _act(self, plan: Plan) -> None:
        self.plan, steering = plan, self.steering
        if plan.floor is not None:
            steering.best_first = True
            if plan.floor > steering.floor:
                self.trace.add("floor", detail=f"{plan.floor:.3f}")
            steering.floor = plan.floor
        roots = [Fork(None, branch) for branch in range(self._num_roots, min(plan.chains, self.pool.k))]
        self._num_roots += len(roots)
        for fork in (*roots, *plan.forks):
            if fork not in self.pool.forks:
                self._start(fork)
        for measure in plan.measures:
            if measure not in self.pool.measured and measure not in self.pool.pending:
                self.pool.pending.add(measure)
                self._spawn(self._measure(measure))

    def _start(self, fork: Fork) -> None:
        candidate = self.chains.start(fork, len(self.pool.candidates))
        self.pool.add(fork, candidate)
        if fork.parent:
            self.trace.add("fork", candidate.index, f"of chain {fork.parent.index} after {candidate.num_kept} tokens")
        else:
            self.trace.add("start", candidate.index)
        self._spawn(self._generate(candidate))

    async def _generate(self, candidate: Candidate) -> None:
        with span("orchestrator.chain", {"orchestrator.chain.index": candidate.index}) as attributes:
            await self.chains.fill(candidate, self._should_stop)
            attributes["orchestrator.chain.finish_reason"] = candidate.finish_reason
            attributes["gen_ai.usage.output_tokens"] = candidate.spend.generated_tokens
        self.meter.count(candidate)
        self.trace.add("finish", candidate.index, candidate.error or str(candidate.finish_reason))

    def _should_stop(self, candidate: Candidate) -> bool:
        """Called for every chunk; the strategy itself is asked only when a chain or a measure ends."""
        if self.trace.callback:
            self.trace.add("tokens", candidate.index, str(candidate.tokens - candidate.num_kept))
        self.meter.count(candidate)
        below_floor = candidate.logprob < self.steering.floor
        return below_floor or bool(self.plan.stop and self.plan.stop(candidate)) or self.meter.has_run_out

    async def _measure(self, measure: Measure) -> None:
        candidate: Candidate | None = getattr(measure, "candidate", None)
        try:
            with span("orchestrator.measure", {"orchestrator.measure": type(measure).__name__}):
                self.pool.measured[measure] = await measure.take(self.pool.problem, self.calls)
        except BackendError as error:
            if candidate is None:
                raise
            self.pool.disqualify(candidate, error)
        finally:
            self.pool.pending.discard(measure)
        self.trace.add("score", candidate.index if candidate else None, type(measure).__name__)

    async def _decide_early(self) -> Decision:
        """With every chain stopped, the strategy may be able to decide; else its leader so far stands."""
        self.pool.k = len(self.pool.candidates)
        step = await self._ask_strategy()
        if isinstance(step, Plan):
            if step.leader and step.leader.is_complete:
                return Decision(step.leader, "best so far")
            return Decision(next(iter(self.pool.eligible), None), "first eligible chain, not scored")
        return step

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        task.add_done_callback(self._note_done)
        self._tasks.add(task)

    def _note_done(self, task: asyncio.Task[None]) -> None:
        self._done.append(task)
        self._changed.set()

    async def _next_change(self) -> None:
        if not self._tasks:
            raise RuntimeError(f"{type(self.settings.strategy).__name__} neither decided nor asked for anything new")
        deadline = self.settings.deadline
        try:
            async with asyncio.timeout(deadline and deadline - self.trace.seconds):
                while not self._done:
                    if self.playback.is_all_that_remains(len(self._tasks)):
                        is_watched = bool(self.plan.stop) or self.settings.is_limited
                        self.playback.advance(self.steering.floor, self._should_stop, is_watched)
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            self.meter.limit = "deadline"
        done, self._done = self._done, []
        for task in done:
            self._tasks.remove(task)  # one at a time: if this raises, `_cancel_all` collects the others' errors
            task.result()

    async def _cancel_all(self) -> None:
        self.steering.is_over = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for candidate in self.pool.candidates:
            if candidate.is_live:
                self.chains.end(candidate, "pruned")
                self.trace.add("finish", candidate.index, "pruned")
