"""Measures: each computes one statistic of a batch. A check lists the ones it needs.

A measure's kernel (`of_rows`) imports numpy and shapely lazily, because Airflow imports this
package on every DAG parse and a PostGIS check runs no kernel.
"""
