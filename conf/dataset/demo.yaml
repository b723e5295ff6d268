# 12 easy word problems, built in
_target_: orchestrator.datasets.Demo
