# A dataset of the Hugging Face hub: hub:ID
_target_: orchestrator.datasets.Hub
