import numpy as np
import pytest

from flowsift.flows.errors import BadInput
from flowsift.study.analysts import make_analyst

IDS = [2, 5, 7, 9]
TRUTH = np.resize(IDS, 20_000)


@pytest.mark.parametrize(
    ("sixths", "name"),
    list(enumerate(["worst", "worse", "bad", "mediocre", "good", "better", "best"])),
)
def test_analyst_knows_a_share_and_guesses_the_rest(sixths, name):
    answers = make_analyst(name, IDS, seed=0)(TRUTH)
    assert set(answers) == set(IDS)
    assert (answers == TRUTH).mean() == pytest.approx(sixths / 6 + (1 - sixths / 6) / 4, abs=0.01)
    assert (answers == make_analyst(name, IDS, seed=0)(TRUTH)).all()


def test_adversary_names_the_next_class():
    assert make_analyst("adversary", IDS, seed=0)(np.array(IDS)).tolist() == [5, 7, 9, 2]


def test_unknown_analyst_is_refused():
    with pytest.raises(BadInput, match="mediocre"):
        make_analyst("perfect", IDS, seed=0)
