"""An edition is every row of one layer: how it is gathered from a source, paired and stored."""
