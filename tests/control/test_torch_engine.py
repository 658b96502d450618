"""The notices that ranks on different hosts leave for each other."""

import torch.distributed as dist

from comm_ops.control.torch_engine import _Notices


def test_the_loss_of_the_store_fails_no_wait():
    server = dist.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
    client = dist.TCPStore("127.0.0.1", server.port)
    first, second = (_Notices(client, ["a", "b"], rank) for rank in range(2))
    assert first.latest() == []
    for notices, text in ((second, b"old"), (second, b"new"), (first, b"own")):
        notices.post(text)
    assert first.latest() == [b"own", b"new"]
    del server
    assert first.latest() == [b"own", b"new"]
