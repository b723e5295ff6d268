_target_: orchestrator.datasets.Dataset
name: math500
hub: HuggingFaceH4/MATH-500
split: test
