"""The learning loop run offline on labelled files, with simulated analysts.

`replay` is one run, and a study is a grid of them with the papers' figures and tables.
"""
