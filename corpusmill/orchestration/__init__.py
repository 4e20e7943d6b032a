"""The Airflow pipeline.

`assets`, `forms`, `tasks`, `operators` and `plugin` are the glue. The decisions are in the modules beside them, which
do not import Airflow.
"""
