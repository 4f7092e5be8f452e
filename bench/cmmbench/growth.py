"""How the time and memory to compile and start a program grow with its source."""

from collections.abc import Iterator

from . import report
from .folders import PROGRAMS
from .measure import check_number, compare
from .setting import Setting

LINES = (10_000, 100_000)
TARGET = 15


def paragraph(number: int) -> Iterator[str]:
    """Six lines with a loop, a branch and an array. They depend on an input, so none can be folded away."""
    yield f"int v{number} := x * {2 * number + 3} + {number};"
    yield f"for (int i := 0; i < (x & 3); i++) {{ v{number} += table[(v{number} + i) & 15]; }}"
    yield f"if (v{number} % {number % 13 + 2} = 0) {{ x := x ^ v{number}; }}"
    yield f"else {{ x += shr(v{number}, {number % 7 + 1}); }}"
    yield f"table[{number % 16}] := x;"
    yield f"x += int(float(v{number} & 1023) * 0.37);"


def many_procedures(lines: int) -> Iterator[str]:
    """Each procedure is called twice, so that there is no gain in inlining all of them."""
    count = lines // 16
    yield ">>int seed; int[16] table;"
    for number in range(count):
        yield f"procedure int p{number}(int x) {{"
        yield from paragraph(2 * number)
        yield from paragraph(2 * number + 1)
        yield "return x;\n}"
    yield from (f"seed := p{number}(p{number}(seed));" for number in range(count))
    yield "<<seed;"


def one_procedure(lines: int) -> Iterator[str]:
    yield ">>int seed; int[16] table; procedure int p(int x) {"
    for number in range(lines // 6):
        yield from paragraph(number)
    yield "return x; } <<p(seed);"


def growth(setting: Setting) -> None:
    peak = setting.build_c(PROGRAMS / "peak.c")
    columns = ["source", "figure", *(f"{lines:,} lines" for lines in LINES), "ratio", "target"]
    report.table("Ten times the source, compiled and run on the JIT", columns)
    for title, generate in (("many procedures", many_procedures), ("one procedure", one_procedure)):
        sources = [setting.scratch / f"lines{lines}.cmm" for lines in LINES]
        for source, lines in zip(sources, LINES, strict=True):
            source.write_text("\n".join(generate(lines)))
        small, large = compare([[peak, *setting.cmmc_run(it, "jit", "seed=1")] for it in sources], setting.repeats)
        memory = [int(it.messages.splitlines()[-1]) for it in (small, large)]
        [plain] = compare([setting.cmmc_run(sources[0], "interp", "seed=1", "--no-opt")], 1)
        check_number(f"the source with {title}", small.output, int(plain.output))
        for name, cells, ratio in (
            ("CPU time", [report.seconds(it.cpu) for it in (small, large)], large.cpu / small.cpu),
            ("memory", [f"{size / 1e6:,.0f} MB" for size in memory], memory[1] / memory[0]),
        ):
            report.row(title, name, *cells, report.figure(ratio), report.at_most(ratio, TARGET))
