# llama.cpp's llama-server.
_target_: orchestrator.backends.OpenAI
server: llamacpp
