"""What helps an analyst to answer a review: why the model thinks so, and flows to compare with.

The model's kernels are loaded on the first request for evidence, so an idle gateway stays small.
"""
