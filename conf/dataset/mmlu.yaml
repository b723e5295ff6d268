# MMLU: multiple choice in 57 subjects; dataset.subset picks one
_target_: orchestrator.datasets.Dataset
name: mmlu
hub: cais/mmlu
subset: all
split: test
answer_format: index0
