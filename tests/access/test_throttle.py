import pytest

from flowsift.access.throttle import BURST, Throttle
from flowsift.flows.errors import FlowsiftError, Overloaded, Unauthenticated


@pytest.fixture
def door():
    """`door(peer, secret, at)` is the error that the caller gets. Secrets in capitals are valid."""
    now = [0]
    throttle = Throttle(lambda: now[0])

    def knock(peer, secret, at=0):
        now[0] = at
        try:
            with throttle.attempt(peer, secret):
                if not secret.isupper():
                    raise Unauthenticated("no")
        except FlowsiftError as error:
            return type(error)

    return knock


def test_guesses_run_out_and_come_back_one_a_second(door):
    assert {door("a", f"guess {n}") for n in range(BURST)} == {Unauthenticated}
    assert door("a", "one more") is Overloaded
    assert door("b", "one more") is Unauthenticated
    assert [door("a", f"later {n}", at=1) for n in range(2)] == [Unauthenticated, Overloaded]


def test_caller_who_has_signed_in_is_not_locked_out(door):
    assert door("a", "VALID") is None
    for n in range(2 * BURST):
        door("a", f"guess {n}")
    assert door("a", "VALID") is None


def test_neither_valid_tokens_nor_a_repeated_wrong_one_use_up_the_guesses(door):
    for n in range(2 * BURST):
        assert (door("a", f"VALID {n}"), door("a", "revoked")) == (None, Unauthenticated)
