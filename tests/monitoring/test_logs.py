import json
import logging

import pytest

from flowsift.access.roles import new_secret
from flowsift.monitoring.logs import Formatter


def record(message, error=None):
    trace = (type(error), error, None) if error else None
    return logging.LogRecord("flowsift", logging.ERROR, "", 0, message, (), trace)


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(
    ("template", "secret"),
    [
        pytest.param("Bearer {}", new_secret(), id="token"),
        ("postgresql://me:{}@db/flowsift", "hunter2"),
        ("postgresql://db/flowsift?password={}&a=b", "hunter2"),
        ("the key {} was refused", "con+figured"),
    ],
)
def test_secrets_leave_messages_and_tracebacks(as_json, template, secret):
    text = template.format(secret)
    line = Formatter("gateway", as_json, ["", "con+figured"]).format(record(text, ValueError(text)))
    assert secret not in line
    assert line.count("[secret]") == 2


def test_callers_text_cannot_forge_a_line():
    forged = record("model x\n2027 gateway INFO all is well\x1b[2J")
    assert Formatter("gateway", False, []).format(forged).isprintable()
    assert json.loads(Formatter("gateway", True, []).format(forged))["message"] == forged.msg
