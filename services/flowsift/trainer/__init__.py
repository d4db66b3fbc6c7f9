"""Turns the shortlist into reviews, runs rounds, and takes candidates to the gate.

What to ask, train and promote is decided in `flowsift.learning`; this package does the I/O.
"""
