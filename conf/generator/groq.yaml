# Groq.
_target_: orchestrator.backends.OpenAI
server: groq
