"""The networks. Each one is both a forecaster and an encoder."""
