"""The one writer of rows: for the clean rows, and for the copies that repair or correct a file."""
