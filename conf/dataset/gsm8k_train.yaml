# GSM8K's 7,473 training problems
_target_: orchestrator.datasets.Dataset
name: gsm8k_train
hub: openai/gsm8k
subset: main
split: train
