"""Keeps a Label Studio project filled with a model's reviews.

It uses only the two REST APIs. Annotations come back through the gateway's webhook.
"""
