"""Publishing releases and models on the Hugging Face Hub, and withdrawing releases."""

from corpusmill.warehouse.release.hub.publishing import Published, publish
from corpusmill.warehouse.release.hub.withdrawal import Withdrawal, withdraw

__all__ = ["Published", "Withdrawal", "publish", "withdraw"]
