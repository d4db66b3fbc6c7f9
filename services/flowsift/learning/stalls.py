"""Says when promotion has stood still for days. The gateway imports it, so it needs no kernel."""

from datetime import datetime, timedelta

STALLED = timedelta(days=2)


def stalls(now: datetime, paused_at: datetime | None, starved_since: datetime | None) -> list[str]:
    """`starved_since` is when the first candidate since the gate's last answer began to wait."""
    causes = [
        (paused_at, "promotion has been paused for {} days: `flowsift resume` starts it again"),
        (starved_since, "the gate has been waiting for labels for {} days: answer its reviews"),
    ]
    return [text.format((now - at).days) for at, text in causes if at and now - at >= STALLED]
