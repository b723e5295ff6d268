_target_: orchestrator.strategies.Auto
