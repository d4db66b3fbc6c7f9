"""What a service tells its operators: logs, Prometheus metrics, liveness and readiness.

A process runs one service, so all of it is kept once for each process.
"""
