"""`diff`, `export` and the option `changes`."""
