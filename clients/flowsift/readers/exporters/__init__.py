"""One file for each program that measures flows, saying what its columns mean.

An exporter is told by its columns' names, so it is the same in CSV, JSON or Parquet.
"""
