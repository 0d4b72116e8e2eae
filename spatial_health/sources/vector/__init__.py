"""Readers of vector formats. Each turns a file into chunks of rows."""
