_target_: orchestrator.datasets.Demo
