# Together AI.
_target_: orchestrator.backends.OpenAI
server: together
