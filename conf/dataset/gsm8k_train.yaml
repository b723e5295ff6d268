_target_: orchestrator.datasets.Dataset
name: gsm8k_train
hub: openai/gsm8k
subset: main
split: train
