"""A job that runs MoE dispatch over its launcher's engine, as between hosts."""

import json
from pathlib import Path
from unittest import mock

import numpy as np
from support.thread_ranks import describe

from comm_ops.control.progress import PeerError
from comm_ops.declaration import find_operator
from comm_ops.devices import AclnnOperator, Device
from comm_ops.devices.communicator import connect_by_engine
from comm_ops.devices.runtime import load_runtime
from comm_ops.packaging.providers import find_provider


def dispatch_through_the_engine(options, group, progress):
    """Rank r has r + 1 tokens for rank 1's expert, but at first rank 2 names one that is absent."""
    operator, hidden, most = find_operator("moe_distribute_dispatch_v2"), 100_000, group.size
    with progress.unhurried("building"):
        device, provider = Device(load_runtime(), "cpu", None, 0), find_provider(operator, "cpu")
    engine = group.split([range(group.size)])
    communicator = connect_by_engine(device.acl, engine, share_memory=False)
    tokens, rows = group.rank + 1, most * group.size
    values = {each.name: each.default for each in operator.attributes}
    values |= {"moe_expert_num": group.size, "global_bs": rows}
    values |= {
        "x": np.full((tokens, hidden), tokens, np.float16),
        "expand_x": np.zeros((rows, hidden), np.float16),
        "dynamic_scales": np.zeros(rows, np.float32),
        "assist_info_for_combine": np.zeros(128 * rows, np.int32),
        "expert_token_nums": np.zeros(1, np.int64),
        "ep_recv_counts": np.zeros(group.size, np.int32),
        "tp_recv_counts": np.zeros(0, np.int32),
        "expand_scales": np.zeros(rows, np.float32),
    }

    def dispatch(expert):
        values["expert_ids"] = np.full((tokens, 1), expert, np.int32)
        described = {name: describe(value) for name, value in values.items()}
        AclnnOperator(device, operator, provider).stage_one(described, communicator, None).launch(
            None
        )

    seen = {"row_bytes": 2 * hidden}
    try:
        dispatch(9 if group.rank == 2 else 1)
    except PeerError as error:
        seen["rejection"] = [str(error), error.culprits]
    move = engine.all_to_all_uneven_bytes
    with mock.patch.object(engine, move.__name__, wraps=move) as spy:
        dispatch(1)
    seen["carried"] = sum(call.args[0].nbytes for call in spy.call_args_list)
    seen["rows"] = [np.unique(row).tolist() for row in values["expand_x"] if row.any()]
    communicator.destroy()
    Path(options.extra["folder"], f"{group.rank}.json").write_text(json.dumps(seen))
