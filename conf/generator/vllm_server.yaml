# A vLLM server.
_target_: orchestrator.backends.OpenAI
server: vllm
