# Azure OpenAI, by a deployment's name.
_target_: orchestrator.backends.OpenAI
server: azure
