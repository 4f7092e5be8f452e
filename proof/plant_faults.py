"""Plants faults in a copy of the source, one at a time, and prints how soon CI's generated tests catch each.

Arguments name the faults to plant; the default is all. The status is 1 if one is missed.
"""

import re
import resource
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
# With a target folder of its own, so that no faulty binary is left where the tests look.
COPY = ROOT / "target" / "planted"

# The programs of tests/generated.rs.
CAMPAIGNS = [
    ("cpu", "0..2000"),
    ("cpu-full", "2000..2400"),
    ("lanes", "0..400"),
    ("gpu-interp", "0..60"),
    ("gpu", "0..6"),
]

# What each test of tests/hostile.rs tries, and the start of its name.
FORGERIES = [
    ("changed modules", "a_changed_module"),
    ("forged snapshots", "a_forged_snapshot"),
    ("forged checkpoints", "a_forged_checkpoint"),
]


class Fault(NamedTuple):
    what: str
    file: str
    right: str
    wrong: str


FAULTS = {
    "lane-store": Fault(
        "a masked lane writes to its own array",
        "vm/src/lanes/translate/elements.rs",
        "let element = self.b.blend(I32, mask, &element, &spare);",
        "let element = self.b.binary(BinaryOp::Max, I32, &element, &spare);",
    ),
    "lane-steps": Fault(
        "lanes are charged the steps of a loop that they have left",
        "vm/src/lanes/translate/mod.rs",
        "self.b.ir.select(width, mask.parts[part], steps, zero);",
        "if self.loops.is_empty() { self.b.ir.select(width, mask.parts[part], steps, zero) } else { steps };",
    ),
    "lane-refill": Fault(
        "parked lanes lose their variables",
        "vm/src/lanes/translate/loops.rs",
        "self.b.save_parts(saved.offset, &parts);",
        "self.b.save_parts(saved.offset, &parts[1..]);",
    ),
    "lane-snapshot": Fault(
        "a lane's snapshot has the variables of the first lane",
        "vm/src/lanes/gang/handover.rs",
        "if saved.is_uniform { 0 } else { self.lane }",
        "0",
    ),
    "setup-arrays": Fault(
        "the set-up's arrays are not put back after a callee has written to them",
        "vm/src/setup.rs",
        "closure(changed, &arguments)",
        "closure(changed, &HashMap::new())",
    ),
    "setup-steps": Fault(
        "microtasks in a batch are not charged the set-up",
        "vm/src/machine/batch.rs",
        "setup_steps: counted,",
        "setup_steps: 0,",
    ),
    "bounds": Fault(
        "the JIT's guard of a loop does not check the first index",
        "vm/src/jit/translate/counted.rs",
        "require_below(self, lowest, 0);",
        "",
    ),
    "fused": Fault(
        "the interpreter fuses a multiplication with an addition",
        "vm/src/interpreter/handlers.rs",
        "PLUS => apply(BinaryOp::Add, p, c),",
        "PLUS if !ty!(T).is_integer() => arithmetic::fma(ty!(T), r.read(A, ty!(T), a), r.read(B, ty!(T), b), c),"
        "PLUS => apply(BinaryOp::Add, p, c),",
    ),
    "slot": Fault(
        "a snapshot lacks slots that only a loop's next iteration reads",
        "vm/src/ir/liveness.rs",
        "if !changed {",
        "if true {",
    ),
    "steps": Fault(
        "the JIT does not charge the iteration in which a counted loop is left early",
        "vm/src/jit/translate/counted.rs",
        "self.advance(course, fuel, iteration, 1);",
        "self.advance(course, fuel, iteration, 0);",
    ),
    "hoist": Fault(
        "the optimiser hoists past a `resize`",
        "compiler/src/optimise/invariance.rs",
        "|instr| effects.writes(instr, &function.arrays)",
        "|instr| match instr.kind {"
        "crate::ir::Kind::Resize(_) => Regions::default(), _ => effects.writes(instr, &function.arrays) }",
    ),
    "verifier": Fault(
        "the verifier lets a store write to a constant",
        "vm/src/verify/typing.rs",
        "Op::Store(array, field) => {\n                self.writable(*array)?;",
        "Op::Store(array, field) => {",
    ),
    "alias": Fault(
        "the optimiser assumes that array parameters alias nothing",
        "compiler/src/optimise/effects.rs",
        "classes.union(argument, firsts[callee] + *parameter as usize);",
        "classes.union(argument, argument);",
    ),
    "overlap": Fault(
        "the JIT vectorises loops whose arrays overlap",
        "vm/src/jit/translate/vector_loop.rs",
        "self.branch(meets, true, unfit);",
        "",
    ),
    "nan": Fault(
        "the JIT shows a NaN's own bits",
        "vm/src/jit/translate/arithmetic.rs",
        "self.b.ins().select(is_nan, nan, bits)",
        "bits",
    ),
    "remainder": Fault(
        "the optimiser masks a remainder whose sign matters",
        "compiler/src/optimise/masks.rs",
        "&& usage[local.index()].reads == zero_tests[local.index()]",
        "",
    ),
    "kernel": Fault(
        "the kernels shift a negative integer right as if it were unsigned",
        "gpu/src/kernel/arithmetic.cl",
        "return (T)((SIGNED)a >> count);",
        "return a >> count;",
    ),
}


def run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=COPY, check=False, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def copy_sources() -> None:
    for name in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
        (COPY / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, COPY / name)


def processor_time() -> float:
    """That of all the commands that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def catch() -> str | None:
    """Says what first notices that the copy is faulty."""
    hostile = ["cargo", "test", "--locked", "--target-dir", "target", "--package", "cmm-proof", "--test", "hostile"]
    if (built := run(*hostile, "--no-run")).returncode:
        sys.exit(built.stdout)
    for scope, numbers in CAMPAIGNS:
        campaign = run("target/debug/campaign", "run", numbers, "--scope", scope, "--no-shrink")
        if campaign.returncode:
            found = re.search(r"(?ms)^target/faults/(\d+)\.cmm: .* ([\d.]+) s of CPU$", campaign.stdout)
            if not found:
                sys.exit(campaign.stdout)
            return f"program {found[1]} of `{scope}`, after {found[2]} s"
    for what, test in FORGERIES:
        started = processor_time()
        if run(*hostile, test).returncode:
            return f"{what}, after {processor_time() - started:.1f} s"
    return None


def main() -> int:
    names = sys.argv[1:] or list(FAULTS)
    if unknown := set(names) - set(FAULTS):
        sys.exit(f"there is no fault {unknown.pop()!r}; there are: {', '.join(FAULTS)}")
    copy_sources()
    if noticed := catch():
        sys.exit(f"the tests fail with no fault planted: {noticed}")

    print("| fault | caught by |\n| --- | --- |")
    missed = False
    for fault in map(FAULTS.__getitem__, names):
        path = COPY / fault.file
        source = path.read_text()
        if source.count(fault.right) != 1:
            sys.exit(f"{fault.file} no longer has exactly one {fault.right!r}")
        path.write_text(source.replace(fault.right, fault.wrong))
        noticed = catch()
        path.write_text(source)
        print(f"| {fault.what} | {noticed or '**nothing**'} |", flush=True)
        missed |= noticed is None
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
