# GSM8K: 1,319 grade-school word problems
_target_: orchestrator.datasets.Dataset
name: gsm8k
hub: openai/gsm8k
subset: main
split: test
