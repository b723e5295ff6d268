_target_: orchestrator.datasets.Dataset
name: amc23
hub: math-ai/amc23
split: test
