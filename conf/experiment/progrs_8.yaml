# @package _global_
# The PROGRS paper's policy, rollouts and benchmarks. NOT RUN at this size.
# The training set, the reward model and every number but k are this project's choices. See docs/training.md.
defaults:
  - override /generator: vllm
  - override /prm: quantile
  - override /dataset: math_train
  - override /heldout: paper

generator:
  model: Qwen/Qwen2.5-Math-1.5B
prm:
  model: runs/progrs_prm # made by experiment=progrs_prm
task:
  steps: 300
  problems: 128
  updates: 4
  eval_every: 25
  max_prompt_tokens: 900 # both models read 4,096 tokens
k: 8
sampling:
  max_tokens: 3000
skip_ungraded: true
skip_overlap: true
lora:
  rank: 0
learning_rate: 1.0e-6
batch_size: 4
