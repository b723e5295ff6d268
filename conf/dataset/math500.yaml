# MATH-500: 500 competition problems
_target_: orchestrator.datasets.Dataset
name: math500
hub: HuggingFaceH4/MATH-500
split: test
