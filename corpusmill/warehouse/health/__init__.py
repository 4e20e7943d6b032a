"""What the warehouse holds, and which outlets have changed for the worse."""

from corpusmill.warehouse.health.outlets import (
    OutletHealth,
    Reading,
    clear_outlets,
    outlet_health,
    release_condition,
    unhealthy_outlets,
)
from corpusmill.warehouse.health.status import Status, read_status

__all__ = [
    "OutletHealth",
    "Reading",
    "Status",
    "clear_outlets",
    "outlet_health",
    "read_status",
    "release_condition",
    "unhealthy_outlets",
]
