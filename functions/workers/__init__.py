"""Where work runs: in processes on this machine, or in Modal functions."""
