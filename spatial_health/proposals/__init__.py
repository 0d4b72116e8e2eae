"""`init`: reads data, and proposes the settings of its datasets."""
