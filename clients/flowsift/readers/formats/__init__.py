"""One file for each way of writing rows, each turning bytes into a `Block` of named columns.

`detect` holds the table of text formats; Parquet and packet captures are told by their first bytes.
"""
