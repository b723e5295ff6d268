# GPQA Diamond: 198 graduate-level science questions, multiple choice; gated
_target_: orchestrator.datasets.GPQA
name: gpqa_diamond
hub: Idavidrein/gpqa
subset: gpqa_diamond
split: train
