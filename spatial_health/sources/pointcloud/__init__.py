"""The reader of LAS and LAZ files."""
