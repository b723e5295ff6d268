# MATH's 7,500 training problems
_target_: orchestrator.datasets.Dataset
name: math_train
hub: DigitalLearningGmbH/MATH-lighteval
split: train
bad_golds: keep  # a solution whose box is empty must not stop training
