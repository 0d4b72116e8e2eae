"""Whole editions with their values and shapes: how they are compared, and how they are stored."""
