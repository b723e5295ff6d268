_target_: orchestrator.datasets.Dataset
name: math_train
hub: DigitalLearningGmbH/MATH-lighteval
split: train
