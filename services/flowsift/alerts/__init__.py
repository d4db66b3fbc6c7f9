"""From verdicts to the few alert groups a day that a team can read, and from its answers to labels.

`watch` runs inside Predict; `ledger` applies `budget` to what it saw; `ecs` writes the events.
"""
