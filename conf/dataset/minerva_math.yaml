# Minerva Math: 272 undergraduate STEM problems
_target_: orchestrator.datasets.MinervaMath
name: minerva_math
hub: math-ai/minervamath
split: test
