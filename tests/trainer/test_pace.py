from flowsift.trainer.service import Pace


def turns(pace, start, end, pulse=1, aliases=None):
    return sum(pace.is_due(pulse, aliases, tick / 4) for tick in range(4 * start, 4 * end))


def test_a_quiet_model_gets_few_turns_and_news_gets_one_at_once():
    pace = Pace()
    assert turns(pace, 1, 3) == 8
    turns(pace, 3, 100)
    assert turns(pace, 100, 200) == 20
    assert turns(pace, 200, 201, pulse=2) == 4
    turns(pace, 201, 300, pulse=2)
    assert turns(pace, 300, 301, pulse=2, aliases={"champion": 3}) == 4
