"""Tests that share one cluster, which stops after the last of them."""
