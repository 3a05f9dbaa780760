"""Many runs, one answer: walk-forward, sweeps and retraining."""
