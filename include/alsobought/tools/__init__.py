"""Aids around the pipeline: the demo, `doctor` and a local Airflow."""
