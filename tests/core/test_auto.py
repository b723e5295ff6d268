"""`strategy=auto`, the default."""

import pytest
from loopback import Loopback, Reply
from scripted import Scripted, boxed

from orchestrator import ConfigError, Orchestrator


@pytest.mark.parametrize(
    ("roles", "choice"),
    [((), "sc"), (("evaluator",), "picsar"), (("prm",), "prm"), (("evaluator", "escalate"), "sc")],
)
def test_it_votes_unless_a_scorer_is_named_and_says_what_it_chose(roles, choice):
    chains = [boxed(1)] * 2
    keys = {role: [Scripted(chains)] if role == "escalate" else Scripted(chains) for role in roles}
    assert Orchestrator(Scripted(chains), k=2, **keys).solve("?").reason.endswith(f"auto chose {choice}")


def test_an_api_alone_needs_no_other_setting():
    with Loopback() as server, Orchestrator(server.config(logprobs=False)) as orchestrator:
        assert orchestrator.solve("?").answer == "4"


def test_it_falls_back_on_finding_no_log_probs_and_a_named_strategy_does_not():
    with Loopback(lambda body: Reply("So \\boxed{4}", logprobs=None)) as server:
        with Orchestrator(server.config(), Scripted([]), k=2) as orchestrator:
            result = orchestrator.solve("?")
        assert result.answer == "4" and result.reason.endswith("auto chose sc")
        with (
            pytest.raises(ConfigError, match="log-probs"),
            Orchestrator(server.config(), Scripted([]), strategy="picsar") as named,
        ):
            named.solve("?")
