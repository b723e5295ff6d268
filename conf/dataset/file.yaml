# Your own file, a run's folder or recorded chains: file:PATH
_target_: orchestrator.datasets.Dataset
