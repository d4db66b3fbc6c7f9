import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route
from starlette.testclient import TestClient

from flowsift.tracking import polls


@pytest.mark.parametrize(("fresh", "answers"), [(3_600, [1, 1, 2, 4]), (-1, [1, 2, 3, 5])])
def test_poll_is_answered_again_only_after_a_write_or_a_while(monkeypatch, fresh, answers):
    monkeypatch.setattr(polls, "FRESH_SECONDS", fresh)
    count = iter(range(1, 100))
    route = Route("/{path:path}", lambda _: JSONResponse(next(count)), methods=["GET", "POST"])
    client = TestClient(polls.PollCache(Starlette(routes=[route])))
    seen = [client.get(f"{polls.POLLED}?{query}").json() for query in "aab"]
    client.post("/api/2.0/mlflow/registered-models/alias")
    assert [*seen, client.get(f"{polls.POLLED}?a").json()] == answers
