"""The ledger: recorded runs, quarantine and decisions, baselines, and index usage."""
