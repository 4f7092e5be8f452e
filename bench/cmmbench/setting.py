"""What every section is given: the options, the workloads and a folder to build in."""

import json
from dataclasses import dataclass
from pathlib import Path

from .measure import Command, run

BENCH = Path(__file__).resolve().parent.parent
PROGRAMS = BENCH / "programs"
WORKLOADS = BENCH / "workloads"
C_OPTIONS = ["-O2", "-ffp-contract=off"]


@dataclass(frozen=True)
class Size:
    cmmc: list[str]
    argument: int
    checksum: float


@dataclass(frozen=True)
class Workload:
    name: str
    core: bool
    """Whether it is one of the seven that the targets were first stated for."""
    sizes: dict[str, Size]
    tolerance: float
    lua_tolerance: float | None
    """None if there is no Lua twin."""

    def source(self, extension: str) -> Path:
        return WORKLOADS / f"{self.name}.{extension}"

    @property
    def has_split(self) -> bool:
        return any(word in ("--range", "--runs") for word in self.sizes["small"].cmmc)


def read_workloads() -> list[Workload]:
    return [
        Workload(
            name,
            entry["group"] == "core",
            {size: Size(**entry[size]) for size in ("full", "small")},
            entry["tolerance"],
            entry.get("lua_tolerance"),
        )
        for name, entry in json.loads((WORKLOADS / "workloads.json").read_text()).items()
    ]


@dataclass(frozen=True)
class Setting:
    cmmc: Path
    scratch: Path
    workloads: list[Workload]
    engines: list[str] | None
    """None unless the user named some."""
    size: str | None
    """None if each engine runs at the size that suits it."""
    repeats: int
    device: int
    kernel_scale: float

    def wants(self, engine: str) -> bool:
        return self.engines is None or engine in self.engines

    def cmmc_run(self, program: Path, engine: str, *arguments: str | Path) -> Command:
        device = ["--device", str(self.device)] if engine.startswith("gpu") else []
        return [self.cmmc, "run", program, "--engine", engine, *device, *arguments]

    def build_c(self, source: Path) -> Path:
        program = self.scratch / source.stem
        if not program.exists():
            run(["gcc", *C_OPTIONS, source, "-o", program, "-lm"])
        return program
