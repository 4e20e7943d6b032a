"""Airflow on one machine, as `corpusmill airflow` runs it."""
