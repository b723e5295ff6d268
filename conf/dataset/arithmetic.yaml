# Generated sums, for training without a download
_target_: orchestrator.training.Arithmetic
max_tokens: 24
