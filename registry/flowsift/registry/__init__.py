"""Versions and aliases in MLflow.

`rest` reads them and moves aliases without importing MLflow; `publish` registers new versions.
"""
