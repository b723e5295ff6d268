_target_: orchestrator.datasets.MinervaMath
name: minerva_math
hub: math-ai/minervamath
split: test
