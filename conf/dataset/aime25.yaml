# AIME 2025: 30 competition problems
_target_: orchestrator.datasets.Dataset
name: aime25
hub: math-ai/aime25
split: test
