"""One small module for each group of commands. Heavy imports wait until a command runs."""
