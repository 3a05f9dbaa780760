"""Forecasts of any time-indexed table."""
