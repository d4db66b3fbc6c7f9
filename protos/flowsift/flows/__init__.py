"""Flows and verdicts as arrays, the schema that names their features, and the errors.

`wire` converts them to and from protobuf, and is imported only where it is needed.
"""
