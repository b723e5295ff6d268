# OlympiadBench: 675 English, text-only maths problems
_target_: orchestrator.datasets.OlympiadBench
name: olympiadbench
hub: Hothan/OlympiadBench
subset: OE_TO_maths_en_COMP
split: train
