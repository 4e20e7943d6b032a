"""The data folder, the settings, the outlet registry and the language profiles."""
