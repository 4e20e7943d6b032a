"""Pure functions from bytes to rows: no network, disk, clock or shared cache."""
