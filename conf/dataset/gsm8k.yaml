_target_: orchestrator.datasets.Dataset
name: gsm8k
hub: openai/gsm8k
subset: main
split: test
