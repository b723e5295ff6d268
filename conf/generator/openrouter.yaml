# OpenRouter.
_target_: orchestrator.backends.OpenAI
server: openrouter
