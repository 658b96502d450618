import pytest

from comm_ops.control.placement import Placement, read_placement, without_placement
from comm_ops.errors import UsageError

TORCHRUN = {
    "RANK": "3",
    "WORLD_SIZE": "4",
    "LOCAL_RANK": "1",
    "LOCAL_WORLD_SIZE": "2",
    "MASTER_ADDR": "first",
    "MASTER_PORT": "29500",
    "TORCHELASTIC_RUN_ID": "none",
}
MPICH = {"PMI_RANK": "1", "PMI_SIZE": "2", "MPI_LOCALRANKID": "1", "MPI_LOCALNRANKS": "2"}
OPEN_MPI = {
    f"OMPI_COMM_WORLD_{name}": value
    for name, value in {"RANK": "2", "SIZE": "3", "LOCAL_RANK": "0", "LOCAL_SIZE": "1"}.items()
}


@pytest.mark.parametrize(
    ("environment", "placement", "one_host"),
    [
        ({}, Placement(), True),
        (TORCHRUN, Placement("gloo", 3, 4, 1, 2), False),
        (MPICH, Placement("mpi", 1, 2, 1, 2), True),
        (OPEN_MPI, Placement("mpi", 2, 3, 0, 1), False),
        ({**MPICH, **TORCHRUN}, Placement("gloo", 3, 4, 1, 2), False),
        # Cluster schedulers set these for a whole container.
        (
            {"RANK": "0", "WORLD_SIZE": "8", "MASTER_ADDR": "a", "MASTER_PORT": "1"},
            Placement(),
            True,
        ),
    ],
)
def test_each_launchers_variables(environment, placement, one_host):
    assert read_placement(environment) == placement
    assert placement.one_host == one_host


@pytest.mark.parametrize("rank", ["-1", "one", "4"])
def test_an_impossible_rank_is_refused(rank):
    with pytest.raises(UsageError, match="RANK="):
        read_placement({**TORCHRUN, "RANK": rank})


def test_a_job_started_by_a_rank_is_a_new_one():
    assert without_placement({**TORCHRUN, **MPICH, **OPEN_MPI, "HOME": "h"}) == {"HOME": "h"}
