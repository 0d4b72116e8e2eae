"""`status`: which datasets need a person."""
