"""Writing and evaluating Vietnamese poems. Their rules are in `transforms.vietnamese`."""
