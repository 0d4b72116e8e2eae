"""CRSs, distances on the ground, WKB and validity."""
