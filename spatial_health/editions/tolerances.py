"""How far two things may differ, and still be the same."""

METRES = 0.02
"""For each vertex. Formats round coordinates, and a transformation between CRSs has an error."""
RELATIVE = 1e-6
"""For a fraction, which a program may have computed anew."""
