"""The variables that Slurm 22.05 gives its processes."""

BATCH_SCRIPT = {
    "SLURM_JOB_ID": "5",
    "SLURM_NTASKS": "2",
    "SLURM_PROCID": "0",
    "SLURM_LOCALID": "0",
    "SLURM_NODEID": "0",
    "SLURM_GTIDS": "0",
}
SALLOC_SHELL = {"SLURM_JOB_ID": "6", "SLURM_NTASKS": "2"}


def srun_task(rank, tasks, mpi="none", hosts=1, job=7, step=0):
    each = tasks // hosts
    host, local_rank = divmod(rank, each)
    variables = {
        "SLURM_JOB_ID": job,
        "SLURM_STEP_ID": step,
        "SLURM_NTASKS": tasks,
        "SLURM_PROCID": rank,
        "SLURM_LOCALID": local_rank,
        "SLURM_NODEID": host,
        "SLURM_GTIDS": ",".join(str(host * each + index) for index in range(each)),
        "SLURM_STEP_NUM_TASKS": tasks,
        "SLURM_STEP_NUM_NODES": hosts,
        "SLURM_STEP_NODELIST": "localhost" + (f",node[2-{hosts}]" if hosts > 1 else ""),
        "SLURM_STEP_TASKS_PER_NODE": f"{each}(x{hosts})" if hosts > 1 else each,
    }
    if mpi == "pmi2":
        variables.update(PMI_JOBID=f"{job}.{step}", PMI_RANK=rank, PMI_SIZE=tasks)
    if mpi == "pmix":
        variables.update(PMIX_NAMESPACE=f"slurm.pmix.{job}.{step}", PMIX_RANK=rank)
    return {name: str(value) for name, value in variables.items()}
