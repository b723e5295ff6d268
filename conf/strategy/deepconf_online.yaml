# DeepConf, with later chains stopped as soon as they fall below the first ones' threshold.
_target_: orchestrator.strategies.DeepConf
online: true
