# TheoremQA: the 747 problems that need no picture
_target_: orchestrator.datasets.TheoremQA
name: theoremqa
hub: TIGER-Lab/TheoremQA
split: test
