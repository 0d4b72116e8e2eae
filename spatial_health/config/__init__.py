"""The options of a run, and the TOML file that stores them."""
