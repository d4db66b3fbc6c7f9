"""Configuration: how a model learns (with the presets), and where the services run."""
