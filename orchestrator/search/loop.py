"""The one loop: observe the candidates, ask the strategy what is still worth doing, and do it."""

import asyncio
from collections.abc import Coroutine, Sequence
from functools import partial
from typing import Any

from ..answers import amatches
from ..answers.expected import allows_free_text
from ..backends import BackendError, Spend
from ..measures import Measure
from ..records.candidate import Candidate
from ..records.fork import Fork
from ..records.pool import Pool
from ..records.problem import Problem, derived_seed
from ..records.result import Result, Usage
from ..records.trace import Trace
from ..strategies import Decision, OrFreeText, Plan
from .calls import CountedCalls
from .chains import Chains
from .playback import Playback
from .roles import Roles


class Search:
    """One question on one generator."""

    def __init__(
        self, problem: Problem, roles: Roles, trace: Trace, earlier: Usage, given: Sequence[str] | None = None
    ) -> None:
        self.settings, self.roles, self.trace, self.earlier = roles.settings, roles, trace, earlier
        self._changed = asyncio.Event()
        self.calls, self.playback = CountedCalls(roles), Playback(self._changed.set)
        self.chains = Chains(problem, roles, self.calls, self.playback, given)
        seed = derived_seed(self.settings.seed, problem.text)
        self.pool = Pool(problem, len(given) if given else self.settings.k, self.settings.prune, seed)
        strategy = self.settings.strategy
        self.strategy = OrFreeText(strategy) if allows_free_text(self.chains.kind) else strategy
        self.plan = Plan()
        self.limit: str | None = None  # the budget that ran out
        self._generated = Spend()  # a running total for the budget, which is checked at every chunk
        self._counted: dict[int, Spend] = {}  # each chain's part of it
        self._tasks: set[asyncio.Task[None]] = set()
        self._num_roots = 0  # that `Plan.chains` has asked for

    async def run(self) -> Result:
        try:
            while isinstance(step := await self._ask_strategy(), Plan) and not self._is_out_of_budget():
                self._act(step)
                await self._next_change()
        finally:
            await self._cancel_all()
        return self._result(step if isinstance(step, Decision) else await self._decide_early())

    def _usage(self, generated: Spend) -> Usage:
        return self.earlier + Usage({"generator": generated}) + self.calls.usage

    async def _ask_strategy(self) -> Plan | Decision:
        if self.settings.strategy.needs.votes:
            await self.pool.count_votes(partial(amatches, self.chains.kind))
        step: Plan | Decision = self.strategy.plan(self.pool)
        return step

    def _act(self, plan: Plan) -> None:
        self.plan, steering = plan, self.chains.steering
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
        await self.chains.fill(candidate, self._should_stop)
        self._count(candidate)
        self.trace.add("finish", candidate.index, candidate.error or str(candidate.finish_reason))

    def _should_stop(self, candidate: Candidate) -> bool:
        """Called for every chunk; the strategy itself is asked only when a chain or a measure ends."""
        if self.trace.callback:
            self.trace.add("tokens", candidate.index, str(candidate.tokens - candidate.num_kept))
        self._count(candidate)
        below_floor = candidate.logprob < self.chains.steering.floor
        return below_floor or bool(self.plan.stop and self.plan.stop(candidate)) or self._is_out_of_budget()

    async def _measure(self, measure: Measure) -> None:
        candidate: Candidate | None = getattr(measure, "candidate", None)
        try:
            self.pool.measured[measure] = await measure.take(self.pool.problem, self.calls)
        except BackendError as error:
            if candidate is None:
                raise
            self.pool.disqualify(candidate, error)
        finally:
            self.pool.pending.discard(measure)
        self.trace.add("score", candidate.index if candidate else None, type(measure).__name__)

    def _count(self, candidate: Candidate) -> None:
        if self.settings.is_limited:
            was, now = self._counted.get(candidate.index, Spend()), candidate.spend
            self._counted[candidate.index] = now
            self._generated += Spend(0, now.generated_tokens - was.generated_tokens, (now.cost or 0) - (was.cost or 0))

    def _is_out_of_budget(self) -> bool:
        if not self.limit and self.settings.is_limited:
            self.limit = self.settings.exhausted(self._usage(self._generated), self.trace.seconds)
        return self.limit is not None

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
        task.add_done_callback(lambda _: self._changed.set())
        self._tasks.add(task)

    async def _next_change(self) -> None:
        if not self._tasks:
            raise RuntimeError(f"{type(self.settings.strategy).__name__} neither decided nor asked for anything new")
        deadline = self.settings.deadline
        try:
            async with asyncio.timeout(deadline and deadline - self.trace.seconds):
                while not any(task.done() for task in self._tasks):
                    if self.playback.is_all_that_remains(len(self._tasks)):
                        is_watched = bool(self.plan.stop) or self.settings.is_limited
                        self.playback.advance(self.chains.steering.floor, self._should_stop, is_watched)
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            self.limit = "deadline"
        for task in [task for task in self._tasks if task.done()]:
            self._tasks.remove(task)
            task.result()

    async def _cancel_all(self) -> None:
        self.chains.steering.is_over = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for candidate in self.pool.candidates:
            if candidate.is_live:
                self.chains.end(candidate, "pruned")
                self.trace.add("finish", candidate.index, "pruned")

    def _result(self, decision: Decision) -> Result:
        pool, winner = self.pool, decision.winner
        failure = None if winner else next(filter(None, (chain.exception for chain in pool.candidates)), None)
        selected = winner.index if winner else None
        reason = decision.reason if winner else pool.why_no_winner
        if self.limit:
            reason = f"the {self.limit} ran out; {reason}"
        self.trace.add("decide", selected, reason)
        return Result(
            pool.problem.text,
            pool.candidates,
            selected,
            reason,
            decision.confidence,
            self._usage(sum((candidate.spend for candidate in pool.candidates), Spend())),
            self.trace.events,
            self.limit,
            proxy=self.roles.rescorer == "evaluator",
            error=str(failure) if failure else None,
            exception=failure,
        )
