import time

import pytest

kafka = pytest.importorskip("confluent_kafka")


def test_two_probes_of_one_group_share_a_topic():
    from flowsift.probe.kafka import Topic

    producer = kafka.Producer({"test.mock.num.brokers": 1})
    [broker] = producer.list_topics(timeout=10).brokers.values()
    assert len(producer.list_topics("flows", timeout=10).topics["flows"].partitions) == 4
    # The mock cluster takes a whole session to admit a second member.
    quick = {"session.timeout.ms": "6000", "heartbeat.interval.ms": "500"}
    url = f"kafka://{broker.host}:{broker.port}/flows"
    probes = [Topic(url, "both", settings=quick) for _ in range(2)]
    streams, seen = [probe.blocks(bool) for probe in probes], [[], []]
    deadline = time.monotonic() + 90
    # Flows that are read during a rebalance may come twice.
    while [len(probe._consumer.assignment()) for probe in probes] != [2, 2]:
        assert time.monotonic() < deadline
        assert [next(stream) for stream in streams] == [None, None]
    for n in range(40):
        producer.produce("flows", f'{{"n": {n}}}', partition=n % 4)
    assert producer.flush(10) == 0
    while sum(map(len, seen)) < 40 and time.monotonic() < deadline:
        for probe, stream, numbers in zip(probes, streams, seen, strict=True):
            if (block := next(stream)) is not None:
                numbers += block.column("n").to_pylist()
                probe.commit(probe.position(), {})
    assert sorted(seen[0] + seen[1]) == list(range(40))
    assert [len(numbers) for numbers in seen] == [20, 20]
    assert [probe.lag() for probe in probes] == ["0 messages"] * 2
    for probe in probes:
        probe.close()
