_target_: orchestrator.datasets.OlympiadBench
name: olympiadbench
hub: Hothan/OlympiadBench
subset: OE_TO_maths_en_COMP
split: train
