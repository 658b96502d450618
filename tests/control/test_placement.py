import pytest
from support.slurm import srun_task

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
        # srun may start a torchrun on each host, or the daemons of an mpirun.
        ({**srun_task(1, 2, "pmix"), **TORCHRUN}, Placement("gloo", 3, 4, 1, 2), False),
        ({**srun_task(0, 3, "pmi2"), **MPICH}, Placement("mpi", 1, 2, 1, 2), True),
        ({**srun_task(0, 2), **OPEN_MPI, "PMIX_RANK": "2"}, Placement("mpi", 2, 3, 0, 1), False),
        # One rank of any launcher, and a child of a program that used Open MPI with none.
        ({"PMI_RANK": "0", "PMI_SIZE": "1"}, Placement(), True),
        ({"PMIX_RANK": "0", "PMIX_NAMESPACE": "singleton.first.81"}, Placement(), True),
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


@pytest.mark.parametrize("outer", [{}, srun_task(0, 1)])
@pytest.mark.parametrize(
    "inner", [{"PMI_RANK": "1", "PMI_SIZE": "2"}, {"PMIX_RANK": "1", "PMIX_NAMESPACE": "prun-7@1"}]
)
def test_a_rank_of_an_unknown_launcher_is_no_job_of_its_own(outer, inner):
    with pytest.raises(UsageError, match="a launcher started this process"):
        read_placement({**outer, **inner})


@pytest.mark.parametrize("mpi", ["none", "pmi2", "pmix"])
def test_a_job_started_by_a_task_of_srun_is_a_new_one(mpi):
    settings = {"PMIX_MCA_gds": "hash"}
    assert without_placement({**srun_task(1, 2, mpi), **settings}) == settings


def test_a_job_started_by_a_rank_is_a_new_one():
    assert without_placement({**TORCHRUN, **MPICH, **OPEN_MPI, "HOME": "h"}) == {"HOME": "h"}
