"""Lower bounds that rule a trial out without a mask, in Numba and in CUDA."""
