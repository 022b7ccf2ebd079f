"""Loopback servers that stand where the Hub, a predictor, vLLM or a faulty link would."""
