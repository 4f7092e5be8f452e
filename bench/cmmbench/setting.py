"""What every section is given: the options, the workloads and a folder for passing files."""

from dataclasses import dataclass
from pathlib import Path

from .folders import KEPT, WORKLOADS
from .measure import Command, run
from .workloads import Workload

C_OPTIONS = ["-O2", "-ffp-contract=off"]
C_COMPILERS = {"gcc": C_OPTIONS, "clang": ["-O3", "-march=native", "-ffp-contract=off"]}


@dataclass(frozen=True)
class Setting:
    cmmc: Path
    baseline: Path | None
    """An earlier build of cmmc to compare with."""
    scratch: Path
    workloads: list[Workload]
    engines: list[str] | None
    """None unless the user named some."""
    variants: list[str] | None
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

    def build_c(self, source: Path, compiler: str = "gcc") -> Path:
        program = KEPT / compiler / source.stem
        changed = max(it.stat().st_mtime for it in (source, WORKLOADS / "twin.h"))
        if not program.exists() or program.stat().st_mtime < changed:
            program.parent.mkdir(parents=True, exist_ok=True)
            run([compiler, *C_COMPILERS[compiler], source, "-o", program, "-lm"])
        return program
