"""The task logic of the DAGs beside this package: plain functions, tested without Airflow."""
