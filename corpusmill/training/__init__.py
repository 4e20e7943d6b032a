"""The trainer, the metrics and the LLM client."""

import os

# By default, torch's threads spin for milliseconds while they wait for each other. On a busy machine, they take the
# core from the very thread that they wait for. OpenMP reads this as torch is imported, and a user's value prevails.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
