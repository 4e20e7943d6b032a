"""The Airflow pipeline.

`assets`, `tasks`, `operators`, `running`, `triggers` and `plugin` are the glue. The decisions are in the modules beside
them, which do not import Airflow.
"""
