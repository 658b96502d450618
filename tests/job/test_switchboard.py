import contextlib
import os
import socket

import pytest

from comm_ops.job.channel import PROTOCOL_VERSION, Channel
from comm_ops.job.sockets import listen_locally
from comm_ops.job.switchboard import Switchboard

HELLO = {"version": PROTOCOL_VERSION, "token": "secret", "rank": 0, "size": 3, "worker": 0}


@pytest.fixture
def board():
    listener = socket.create_server(("127.0.0.1", 0))
    with contextlib.closing(Switchboard(3, [listener], "secret")) as board:
        board.dial = lambda: Channel(socket.create_connection(listener.getsockname()))
        yield board


def news(board):
    return [(rank, message) for _ in range(6) for rank, message in board.hear(0.01)]


@pytest.mark.parametrize("wrong", [{"token": "guess"}, {"rank": 3}, {"size": 2}, {"version": 0}])
def test_only_this_jobs_ranks_are_admitted(board, wrong):
    with contextlib.closing(board.dial()) as stranger, contextlib.closing(board.dial()) as rank:
        stranger.send("hello", **{**HELLO, **wrong})
        assert news(board) == []
        assert stranger.receive() == [] and stranger.closed
        rank.send("hello", **HELLO)
        assert [message["kind"] for _, message in news(board)] == ["hello"]


def test_noise_on_the_port_does_not_disturb_the_job(board):
    for noise in (b"GET / HTTP/1.1\r\n\r\n", b"[1]\n", b"{}\n", b"x" * 10_000):
        with contextlib.closing(board.dial()) as stranger:
            stranger.connection.sendall(noise)
            assert news(board) == []


def test_the_first_to_hang_up_is_known_even_if_all_have_when_we_look(board):
    channels = [board.dial() for _ in range(3)]
    for rank, channel in enumerate(channels):
        channel.send("hello", **{**HELLO, "rank": rank})
    assert len(news(board)) == 3
    channels[0].send("status")
    for rank in (2, 0, 1):
        channels[rank].close()
    orders = {rank: message["order"] for rank, message in news(board) if message["kind"] == "lost"}
    assert orders == {2: 0, 0: 1, 1: 2}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_local_user_is_not_admitted():
    listener = listen_locally(os.urandom(8).hex())
    welcomed = []
    with contextlib.closing(Switchboard(1, [listener], welcome=welcomed.append)) as board:
        for user, admitted in ((65534, 0), (0, 1)):
            with socket.socket(socket.AF_UNIX) as connection:
                os.seteuid(user)
                try:
                    connection.connect(listener.getsockname())
                finally:
                    os.seteuid(0)
                news(board)
                assert len(welcomed) == admitted
