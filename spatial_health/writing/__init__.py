"""Writes rows to files, for `clean_rows`, `export`, `repair` and `correct`."""
