"""The trainer, the metrics and the LLM client."""

import os

# By default, torch's threads spin for milliseconds while they wait for each other. On a busy machine, they take the
# core from the very thread that they wait for. Some microseconds of spinning are as quick on an idle machine, and GNU
# OpenMP can be told so. It reads these as torch is imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
