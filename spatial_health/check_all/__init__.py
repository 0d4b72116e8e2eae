"""`check --all`: finds the new batches of every dataset, and checks them."""
