# An Ollama server.
_target_: orchestrator.backends.OpenAI
server: ollama
