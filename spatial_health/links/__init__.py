"""Rules between two layers: foreign keys, containment and disjointness, declared or learned."""
