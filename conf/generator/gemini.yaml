# Gemini, through its OpenAI-compatible route.
_target_: orchestrator.backends.OpenAI
server: gemini
