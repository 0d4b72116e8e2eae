"""Outputs: each renders a finished report, without knowing any check."""
