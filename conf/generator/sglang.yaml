# An SGLang server.
_target_: orchestrator.backends.OpenAI
server: sglang
