"""Sends files, live logs, packets and Kafka topics to Predict, and writes the verdicts.

`loop` is the whole path; a `Source` feeds it and an `Output` takes what it answers.
"""
