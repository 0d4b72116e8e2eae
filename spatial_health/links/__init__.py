"""Rules between two layers: what is kept of each side, the exact test, and the links that held before."""
