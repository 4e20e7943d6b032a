"""The Python API, which `corpusmill` exports. The commands and Airflow's tasks call it too."""
