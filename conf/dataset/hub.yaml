_target_: orchestrator.datasets.Hub
