"""The `kserve` target: a predictor is an InferenceService in a Kubernetes cluster."""
