"""Prometheus metrics. Every label is the server's own word, never a client's."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from ..records.result import Result

_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 600)


class Metrics:
    def __init__(self) -> None:
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("orchestrator_requests", "Requests by outcome", ["status"], registry=registry)
        self.running = Gauge("orchestrator_requests_running", "Requests being worked on", registry=registry)
        self.waiting = Gauge("orchestrator_requests_waiting", "Requests in the queue", registry=registry)
        self.seconds = Histogram(
            "orchestrator_request_seconds", "Time to a result", ["strategy"], buckets=_SECONDS, registry=registry
        )
        self.tokens = Counter("orchestrator_tokens", "Tokens behind results", ["role", "kind"], registry=registry)
        self.chains = Counter("orchestrator_chains", "Chains behind results", ["finish_reason"], registry=registry)
        self.cost = Counter("orchestrator_cost_dollars", "Money spent, where the price is known", registry=registry)

    def record(self, strategy: str, result: Result, seconds: float) -> None:
        self.seconds.labels(strategy).observe(seconds)
        self.cost.inc(result.usage.cost or 0)
        for role, spend in result.usage.roles.items():
            self.tokens.labels(role, "prompt").inc(spend.prompt_tokens)
            self.tokens.labels(role, "generated").inc(spend.generated_tokens)
        for candidate in result.candidates:
            self.chains.labels(candidate.finish_reason).inc()
