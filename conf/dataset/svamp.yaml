# SVAMP: 1,000 short word problems
_target_: orchestrator.datasets.SVAMP
name: svamp
hub: ChilleD/SVAMP
split: train+test
