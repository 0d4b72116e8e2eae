"""Measures: one for each fact about the rows. A check names those that it needs.

Their kernels import numpy and shapely when they run. Airflow imports this package whenever it
parses a DAG, and a PostGIS check runs no kernel.
"""
