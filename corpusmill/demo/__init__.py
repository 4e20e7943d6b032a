"""The whole job, offline, on four fictional newspapers served from loopback."""
