_target_: orchestrator.strategies.Beam
