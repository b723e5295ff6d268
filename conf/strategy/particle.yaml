_target_: orchestrator.strategies.Particle
