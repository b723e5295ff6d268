_target_: orchestrator.strategies.DVTS
