# Fireworks AI.
_target_: orchestrator.backends.OpenAI
server: fireworks
