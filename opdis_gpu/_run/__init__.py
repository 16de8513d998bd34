"""A job from start to end: devices, ranges of trials, checkpoints, refinement, the result."""
