"""Loading models, for the predictor and the scorers alike."""
