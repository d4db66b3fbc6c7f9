import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from rig.postgres import free_port

from flowsift.inference.methods import Health
from flowsift.inference.switchboard import Switchboard


@pytest.fixture
def serving():
    """`serving(steps)` is a Switchboard that answers every call so, and a channel to it."""
    started = []

    def serving(steps):
        server, address = Switchboard(steps, []), f"127.0.0.1:{free_port()}"
        server.start(address)
        started.append((server, grpc.insecure_channel(address)))
        return started[-1]

    yield serving
    for server, channel in started:
        channel.close()
        server.stop(0)


def test_a_call_on_another_thread_holds_up_none_and_is_drained_at_a_stop(serving):
    entered, release, pool = threading.Event(), threading.Event(), ThreadPoolExecutor(1)

    def echo(call):
        if (message := (yield call.receive())) == b"slow":
            yield pool
            entered.set()
            release.wait()
        yield call.finish(message)

    server, channel = serving(echo)
    slow = channel.unary_unary("/a/b").future(b"slow")
    assert entered.wait(30)
    assert channel.unary_unary("/a/b")(b"quick", timeout=30) == b"quick"
    threading.Timer(0.2, release.set).start()
    server.stop(30)
    assert slow.result() == b"slow"


def test_a_caller_who_leaves_ends_the_steps_and_a_bug_ends_only_its_call(serving):
    ended = threading.Event()

    def steps(call):
        assert call.method != b"/a/bug"
        try:
            message = yield call.receive()
            while message is not None:
                message = yield call.receive(after=message)
        finally:
            ended.set()

    _, channel = serving(steps)
    with pytest.raises(grpc.RpcError) as caught:
        channel.unary_unary("/a/bug")(b"", timeout=30)
    assert caught.value.code() == grpc.StatusCode.CANCELLED
    requests = (b"x" if first else ended.wait(30) for first in (True, False))
    stream = channel.stream_stream("/a/b")(filter(lambda r: r == b"x", requests))
    assert next(stream) == b"x"
    stream.cancel()
    assert ended.wait(30)


def test_a_watcher_hears_of_each_change_of_health(serving):
    health = Health()
    request = health_pb2.HealthCheckRequest()
    first = health.first_look(request, None).SerializeToString()
    _, channel = serving(lambda call: health.watch(call, first))
    news = health_pb2_grpc.HealthStub(channel).Watch(request, timeout=30)
    assert next(news).status == health_pb2.HealthCheckResponse.NOT_SERVING
    health.set(serving=True)
    assert next(news).status == health_pb2.HealthCheckResponse.SERVING
