# MMLU-Pro: multiple choice with up to ten options
_target_: orchestrator.datasets.Dataset
name: mmlu_pro
hub: TIGER-Lab/MMLU-Pro
split: test
