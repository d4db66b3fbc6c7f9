"""The embedded MLflow server, which `serve registry` runs for teams that have none."""
