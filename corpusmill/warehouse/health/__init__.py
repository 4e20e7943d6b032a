"""What the warehouse holds, and which outlets have changed for the worse."""
