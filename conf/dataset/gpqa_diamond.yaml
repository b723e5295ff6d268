_target_: orchestrator.datasets.GPQA
name: gpqa_diamond
hub: Idavidrein/gpqa
subset: gpqa_diamond
split: train
