"""One rank of a check. Start it with a launcher:

torchrun --nproc_per_node 2 launch/run.py all_gather_add [options]
mpirun -n 2 python launch/run.py all_gather_add [options]
"""

import sys
from pathlib import Path

if __name__ == "__main__":
    # This checkout's comm_ops, whether or not it is installed.
    sys.path[0] = str(Path(__file__).resolve().parent.parent)
    from comm_ops.cli.run import rank_main

    sys.exit(rank_main(sys.argv[1:]))
