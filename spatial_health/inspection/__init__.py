"""The second read of a batch, which names offenders, finds causes and writes lists of rows."""
