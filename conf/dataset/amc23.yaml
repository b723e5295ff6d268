# AMC 2023: 40 competition problems
_target_: orchestrator.datasets.Dataset
name: amc23
hub: math-ai/amc23
split: test
