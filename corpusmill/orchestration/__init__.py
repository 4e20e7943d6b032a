"""The Airflow pipeline.

`assets`, `forms`, `tasks`, `publishing`, `operators`, `reporting` and `plugin` are the glue. The decisions are in the
modules beside them, which do not import Airflow.
"""
