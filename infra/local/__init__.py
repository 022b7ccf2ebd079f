"""The `local` target: a predictor is a process on this machine."""
