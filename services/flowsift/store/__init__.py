"""The database: its tables, its migrations, and one file of queries for each subject.

Queries are functions that take a session, so that the caller decides what is one transaction.
"""
