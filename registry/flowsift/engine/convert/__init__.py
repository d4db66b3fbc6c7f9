"""Reads fitted scikit-learn and XGBoost estimators into the engine's models.

`estimators` holds the table of what is supported, and is imported only to compile one.
"""
