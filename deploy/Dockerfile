FROM apache/airflow:3.3.2-python3.11

COPY --chown=airflow:0 pyproject.toml README.md /tmp/source/
COPY --chown=airflow:0 spatial_health /tmp/source/spatial_health
COPY --chown=airflow:0 sql /tmp/source/sql
RUN pip install --no-cache-dir "apache-airflow==${AIRFLOW_VERSION}" "/tmp/source[pipelines]"
