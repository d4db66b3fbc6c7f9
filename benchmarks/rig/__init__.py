"""Real servers on loopback, for the fault and soak harnesses and for the tests.

Each keeps its files in a folder of its own, and can be stopped and started again.
"""
