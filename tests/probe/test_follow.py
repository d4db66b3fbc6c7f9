import gzip
import os
import shutil

import numpy as np
import pytest

from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import BadInput, Conflict
from flowsift.probe import follow
from flowsift.probe.checkpoint import Checkpoint
from flowsift.readers import read_flows
from flowsift.readers.layout import Choices
from flowsift.readers.table import Reader


class Follower:
    """A followed log that moves only when told to."""

    def __init__(self, path, **options):
        self.checkpoint = Checkpoint(path.with_name("place"))
        self.log = follow.FollowedLog(path, self.checkpoint, **options)
        self.reader = Reader(Choices(), self.log.restore())
        self.blocks = self.log.blocks(Choices().is_text)
        self.tables = []

    def poll(self):
        """The ids of the flows that are new."""
        tables = [self.reader.read(block) for block in iter(self.blocks.__next__, None)]
        self.tables += tables
        assert not any(table.rejected for table in tables)
        return [flow for table in tables for flow in table.flows.ids.tolist()]

    def stop(self):
        self.log.commit(self.log.position(), self.reader.memory)
        self.blocks.close()
        del self.checkpoint, self.log


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(follow, "POLL_SECONDS", 0)


def rotate(conn, name, how):
    """Files get rising times, since a test writes faster than the file system's clock ticks."""
    copy = conn.path.with_name(name)
    if how == "rename":
        conn.path.rename(copy)
    elif how == "gzip":
        copy = copy.with_name(f"{name}.gz")
        copy.write_bytes(gzip.compress(conn.path.read_bytes()))
        conn.path.unlink()
    else:
        shutil.copy(conn.path, copy)
        os.truncate(conn.path, 0)
    newest = max(path.stat().st_mtime for path in copy.parent.iterdir())
    os.utime(copy, (newest + 1, newest + 1))


def test_log_is_awaited_and_half_a_line_is_held_back(conn):
    follower = Follower(conn.path)
    assert follower.poll() == []
    text = conn.header + conn.lines(0, 3)
    seen = []
    for start in range(0, len(text), 7):
        conn.append(text[start : start + 7])
        seen += follower.poll()
        assert len(seen) == max(text[: start + 7].count("\n") - 2, 0)
    assert seen == conn.ids(0, 3)


@pytest.mark.parametrize("how", ["rename", "gzip", "copytruncate"])
@pytest.mark.parametrize("restarted", [False, True])
def test_no_flow_is_lost_or_repeated_over_two_unseen_rotations(conn, how, restarted):
    conn.begin(0, 5)
    follower = Follower(conn.path)
    assert follower.poll() == conn.ids(0, 5)
    if restarted:
        follower.stop()
    conn.add(5, 8)
    rotate(conn, "conn.log.2", how)
    conn.begin(8, 30)
    rotate(conn, "conn.log.1", how)
    conn.begin(30, 60)
    assert (Follower(conn.path) if restarted else follower).poll() == conn.ids(5, 60)


def test_log_may_rotate_before_its_first_flow_is_read(conn):
    conn.begin(0, 2)
    Follower(conn.path)
    rotate(conn, "conn.log.1", "copytruncate")
    conn.begin(2, 4)
    assert Follower(conn.path).poll() == conn.ids(0, 4)


def test_old_rotations_and_other_logs_are_left_alone(conn):
    for name in ("conn.log.9", "conn-summary.log"):
        conn.begin(100, 102)
        os.utime(conn.path.rename(conn.path.with_name(name)), (1, 1))
    conn.begin(0, 2)
    follower = Follower(conn.path)
    assert follower.poll() == conn.ids(0, 2)
    conn.path.with_name("conn-summary.log").touch()
    rotate(conn, "conn.log.1", "rename")
    conn.begin(2, 4)
    assert follower.poll() == conn.ids(2, 4)


def test_writer_may_go_on_in_the_old_file_until_it_uses_the_new(conn, tmp_path):
    conn.begin(0, 2)
    follower = Follower(conn.path)
    follower.poll()
    with conn.path.open("a") as old:
        conn.path.unlink()
        conn.path.touch()
        assert follower.poll() == []
        old.write(conn.lines(2, 4))
    conn.begin(4, 6)
    assert follower.poll() == conn.ids(2, 6)


@pytest.mark.parametrize("gap", ["", "\0" * 900])
def test_truncated_log_is_read_from_its_top_with_the_header_it_had(conn, caplog, gap):
    conn.begin(0, 5)
    follower = Follower(conn.path)
    follower.poll()
    conn.path.write_text(gap + conn.lines(5, 50))
    assert follower.poll() == conn.ids(5, 50)
    assert "truncated" in caplog.text


def test_restart_keeps_the_windows_counts_and_the_line_numbers(conn):
    conn.begin(0, 700)
    first = Follower(conn.path)
    first.poll()
    first.stop()
    conn.add(700, 900)
    second = Follower(conn.path)
    second.poll()
    whole, tables = read_flows(conn.path), first.tables + second.tables
    np.testing.assert_array_equal(
        FlowBatch.concat([t.flows for t in tables]).numbers, whole.flows.numbers
    )
    np.testing.assert_array_equal(np.concatenate([t.lines for t in tables]), whole.lines)


def test_from_end_skips_only_finished_lines_and_only_the_first_time(conn):
    conn.begin(0, 5)
    conn.append(conn.lines(5, 6)[:9])
    follower = Follower(conn.path, from_end=True)
    assert (follower.poll(), follower.log.lag()) == ([], "9 bytes")
    conn.append(conn.lines(5, 7)[9:])
    assert follower.poll() == conn.ids(5, 7)
    assert follower.tables[-1].lines.tolist() == [8, 9]
    follower.stop()
    conn.add(7, 9)
    assert Follower(conn.path, from_end=True).poll() == conn.ids(7, 9)


def test_second_probe_on_one_checkpoint_is_refused(conn):
    first = Follower(conn.path)
    with pytest.raises(Conflict, match="another probe"):
        Checkpoint(first.checkpoint.path)


def test_damaged_checkpoint_and_packed_log_are_named(conn):
    conn.path.write_bytes(gzip.compress(b"a,b\n"))
    checkpoint = Checkpoint(conn.path.with_name("place"))
    with pytest.raises(BadInput, match="cannot be followed"):
        follow.FollowedLog(conn.path, checkpoint)
    checkpoint.path.write_text("junk")
    with pytest.raises(BadInput, match="is no checkpoint"):
        checkpoint.load()
