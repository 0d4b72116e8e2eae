"""Resolves a run's options to its batch, reference, layers and dataset name."""
