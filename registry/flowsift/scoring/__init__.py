"""What is worked out beside each verdict: uncertainty, novelty and the shortlist.

It runs inside Predict, so it uses NumPy and numba only.
"""
