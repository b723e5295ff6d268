_target_: orchestrator.datasets.SVAMP
name: svamp
hub: ChilleD/SVAMP
split: train+test
