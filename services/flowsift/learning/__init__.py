"""Every decision of the loop: what to ask, what to train and what to promote.

Arrays go in and arrays come out, so the trainer and a replay run the very same code.
"""
