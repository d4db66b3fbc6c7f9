"""The numba code that runs models, without the GIL and cached on disk.

Nothing here checks an index: the model that calls a kernel has checked its arrays.
"""
