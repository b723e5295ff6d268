# AIME 2024: 30 competition problems
_target_: orchestrator.datasets.Dataset
name: aime24
hub: HuggingFaceH4/aime_2024
split: train
