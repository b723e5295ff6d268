# DeepSeek's API.
_target_: orchestrator.backends.OpenAI
server: deepseek
