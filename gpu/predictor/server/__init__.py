"""The predictor's HTTP server."""
