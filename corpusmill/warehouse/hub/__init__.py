"""Publishing releases and models on the Hugging Face Hub, and withdrawing releases."""

from corpusmill.warehouse.hub.publishing import Published, publish
from corpusmill.warehouse.hub.withdrawal import Withdrawal, withdraw

__all__ = ["Published", "Withdrawal", "publish", "withdraw"]
