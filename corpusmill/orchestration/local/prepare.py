"""Runs the Airflow commands that come before a start in one process, since each new one takes seconds to import."""

import sys

if __name__ == "__main__":
    from airflow.__main__ import main

    pools_file = sys.argv[1]
    for command in (["db", "migrate"], ["pools", "import", pools_file], ["dags", "reserialize"]):
        sys.argv = ["airflow", *command]
        main()
