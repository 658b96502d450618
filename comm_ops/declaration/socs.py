"""The Ascend chips that operators are built for."""

from dataclasses import dataclass

from comm_ops.errors import UsageError, unknown_name


@dataclass(frozen=True)
class Soc:
    name: str
    npu_arch: int
    ub_bytes: int
    models: dict[int, str]
    """The chip's full name by vector core count, the default model first. Cube cores are half."""

    def vector_cores(self, cores: int | None = None) -> int:
        """The default core count, or `cores` if a model of this family has that many."""
        if cores is None:
            return next(iter(self.models))
        if cores not in self.models:
            choices = ", ".join(f"{count} ({model})" for count, model in self.models.items())
            raise UsageError(f"--cores {cores}: {self.name} has these vector cores: {choices}")
        return cores


DEFAULT_SOC = "ascend910b"
SOCS = {
    soc.name: soc
    for soc in (
        Soc("ascend910b", 2201, 196608, {48: "Ascend910B1", 40: "Ascend910B3"}),
        Soc("ascend910_93", 2201, 196608, {48: "Ascend910_9391", 40: "Ascend910_9362"}),
        Soc(
            "ascend950",
            3510,
            253952,
            {64: "Ascend950PR_9589", 56: "Ascend950PR_9579", 72: "Ascend950PR_9599"},
        ),
    )
}


def canonical_soc(text: str) -> str:
    """A name that `--soc` accepts: one of SOCS, or `cpu`."""
    name = text.strip().lower()
    name = "ascend950" if name == "ascend910_95" else name
    if name != "cpu" and name not in SOCS:
        raise UsageError(unknown_name("SoC", text, [*SOCS, "cpu"]))
    return name


def soc_of_model(model: str) -> str | None:
    """The family of a name that aclrtGetSocName returns, such as Ascend910B3."""
    name = model.lower().replace("ascend910_95", "ascend950")
    return next((family for family in SOCS if name.startswith(family)), None)
