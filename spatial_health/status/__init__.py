"""`status`: which datasets need attention."""
