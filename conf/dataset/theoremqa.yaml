_target_: orchestrator.datasets.TheoremQA
name: theoremqa
hub: TIGER-Lab/TheoremQA
split: test
