_target_: orchestrator.datasets.Dataset
