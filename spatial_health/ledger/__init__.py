"""The ledger: recorded runs, quarantine and releases, baselines, and index usage."""
