"""The tolerances within which coordinates and numbers count as equal."""

METRES = 0.02
"""The tolerance per vertex, since formats round coordinates and reprojection is inexact."""
RELATIVE = 1e-6
"""The relative tolerance for non-integer numbers, which a program may have recomputed."""
