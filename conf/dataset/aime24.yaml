_target_: orchestrator.datasets.Dataset
name: aime24
hub: HuggingFaceH4/aime_2024
split: train
