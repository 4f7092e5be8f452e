import doctest
import os
import pickle
import shutil
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import cmm
import numpy as np
import pytest
from conftest import PATIENCE, wait_for

ROOT = Path(__file__).parents[3]
NOISE = ">>int k := 1; for (int i := rangeLowerBound; i < rangeUpperBound; i++) { <<i * k; <<random(double); }"


def run(source, **keywords):
    return cmm.compile(source).run(**keywords)


def test_the_manual_s_examples():
    results = [doctest.testfile(str(ROOT / "docs/python.md"), module_relative=False), doctest.testmod(cmm)]
    assert all(result.attempted and not result.failed for result in results)


@pytest.mark.parametrize(
    "keywords, words",
    [
        ({"range": range(-3, 50), "seed": -1}, "--range -3..50 --seed -1"),
        ({"range": (0, 9), "grain": 4.0, "inclusive_upper": True}, "--range 0..9 --grain 4 --inclusive-upper"),
        ({"range": "1..=9", "only": 4, "columns": ["i", "x"]}, "--range 1..=9 --only 4 --columns i,x"),
        ({"runs": 1e4, "reduce": ("sum", "mean"), "columns": 2}, "--runs 1e4 --reduce sum,mean"),
        (
            {"runs": 9, "each": {"k": range(7, 0, -3)}, "reduce": "max", "columns": 2},
            "--runs 9 --each k=7,4,1 --reduce max --columns 2",
        ),
        (
            {"runs": 9, "grain": 9, "each": {"k": np.array([2, 3])}, "reduce": "argmax", "overall": True, "columns": 2},
            "--runs 9 --grain 9 --each k=2,3 --reduce argmax --overall --columns 2",
        ),
    ],
)
def test_keywords_mean_what_the_options_of_the_command_do(keywords, words, start, cmmc, tmp_path):
    (tmp_path / "p.cmm").write_text(NOISE)
    assert start(*cmmc, "run", "p.cmm", "-o", "out.npy", *words.split()).wait() == 0
    expected, program = np.load(tmp_path / "out.npy"), cmm.load(tmp_path / "p.cmm")
    for engine in ["auto", "interp", "jit", "gpu-interp"]:
        assert np.array_equal(program.run(**keywords, engine=engine, threads=2), expected)


@pytest.mark.parametrize(
    "source, dtype, values",
    [
        ("<<true;", "?", [True]),
        ("<<true; <<'A';", "u1", [1, 65]),
        ("<<'A'; <<2;", "i4", [65, 2]),
        ("<<1; <<long(2);", "i8", [1, 2]),
        ("<<'A'; <<2.5f;", "f4", [65, 2.5]),
        ("<<20191101; <<2.5f;", "f8", [20191101, 2.5]),
        ("<<long(20191101); <<2.5f;", "f8", [20191101, 2.5]),
        ("<<9007199254740993; <<2.5;", "O", [2**53 + 1, 2.5]),
        ("<<2.5f; <<double(1);", "f8", [2.5, 1]),
        ("", "f8", []),
        ('<<"a"; <<1; <<0.5; <<true;', "O", ["a", 1, 0.5, True]),
    ],
)
def test_mixed_values_widen(source, dtype, values):
    result = run(source)
    assert (result.dtype, result.ndim, result.tolist(), result.flags.writeable) == (dtype, 1, values, True)


def test_the_grain_is_one_literals_are_double_and_draws_are_apart_or_common():
    assert run("<<rangeUpperBound;", runs=3e6, reduce="max").tolist() == [1]
    assert run("<<0.1;").tolist() == [0.1]
    draws = cmm.compile(">>int k; <<random(int);")
    with ThreadPoolExecutor(2) as pool:
        for executor in [None, pool]:
            assert draws.run(each={"k": [5, 5]}, executor=executor).tolist() == [-1153537824, 1360267087]
            assert draws.run(each={"k": [5, 7]}, executor=executor, common_random=True).tolist() == [-1691731857] * 2


def test_a_checkpoint_of_version_1_keeps_its_grain(tmp_path):
    stored = ROOT / "tests/fixtures/v1"
    checkpoint = shutil.copy(stored / "grain.ckpt", tmp_path)
    with pytest.warns(Warning, match="goes on with a grain of 3"):
        means = cmm.load(stored / "draws.cmm").run(runs=3e6, columns=3, reduce="mean", checkpoint=checkpoint)
    assert means.tolist() == [[1.499274, 499.209516, 0.3333333432674408]]


def test_shapes_and_wide_sums():
    wide = run("<<9223372036854775807;", runs=3, reduce="sum")
    assert (wide.dtype, wide.tolist()) == (object, [3 * (2**63 - 1)])
    assert run(NOISE, range=range(5, 0), columns=2).shape == (0, 2)
    assert run(NOISE, range=range(3), reduce="sum,max").shape == (2,)
    assert run("<<rangeUpperBoundD;", range=(0.0, 2.0), grain=1.0).tolist() == [1, 2]
    assert run(">>int[] xs; <<2 * xs[0];", inputs={"xs": [1]}, rounds=5, feed="xs").tolist() == [32]


@pytest.mark.parametrize(
    "keywords, cause",
    [
        ({}, "needs `range` or `runs`"),
        ({"range": range(0, 9, 2)}, "step must be 1"),
        ({"range": 5}, "`range` cannot be `5`"),
        ({"runs": -1}, "`runs` cannot be `-1`"),
        ({"runs": 1, "columns": 3}, "do not fill rows of 3"),
        ({"runs": 1, "reduce": "total"}, "one of sum"),
        ({"runs": 1, "engine": "fast"}, "one of auto"),
        ({"runs": 1, "threads": 0}, "`threads`"),
        ({"runs": 1, "zone": "lab"}, "`zone` needs `server` or `swarm`"),
        ({"runs": 1, "rounds": 2}, "`rounds` needs `feed`"),
        ({"runs": 1, "checkpoint": True}, "must be a text"),
    ],
)
def test_bad_options_raise_value_error(keywords, cause):
    with pytest.raises(ValueError, match=cause):
        run(NOISE, **keywords)


@pytest.mark.parametrize("columns", [(2, 3), [2], np.array([2, 3]), ["a", None], b"ab", True, float("nan"), object()])
def test_names_of_columns_must_be_texts(columns):
    with pytest.raises(ValueError, match="names that are texts"):
        run("<<1, 2;", columns=columns)


@pytest.mark.parametrize("names", ["a,b", ["a", "b"], ("2019", "2020"), ["a", "a"], np.array(["x, m", "y, m"])])
def test_named_columns_do_not_straddle_microtasks(names):
    assert run("<<1, 2;", runs=2, columns=names).tolist() == [[1, 2], [1, 2]]
    with ThreadPoolExecutor(2) as pool:
        for executor in [None, pool]:
            with pytest.raises(ValueError, match="microtask 0 outputs part of a row"):
                run("<<1, 2, 3;", runs=2, columns=names, executor=executor)


@pytest.mark.parametrize("count", [2, 2.0, "2", np.int8(2), np.array(2), Decimal(2)])
def test_a_number_of_columns_may_cut_across_microtasks(count):
    assert run("<<1, 2, 3;", runs=2, columns=count).tolist() == [[1, 2], [3, 1], [2, 3]]


def test_an_unknown_keyword_is_a_type_error():
    for value in [1, None]:
        with pytest.raises(TypeError, match="rnage"):
            run("<<1;", rnage=value)
    assert run("<<1;", range=None, server=None).tolist() == [1]


def test_errors_have_lines_and_pickle():
    with pytest.raises(cmm.CompileError) as mistake:
        cmm.compile("int x;\n<<y;")
    with pytest.raises(cmm.Trap) as trap:
        run("\n\n<<1 / (rangeLowerBound - 4);", range=range(9))
    for error, line in [(mistake.value, 2), (trap.value, 3)]:
        copy = pickle.loads(pickle.dumps(error))
        assert isinstance(copy, cmm.Error) and (type(copy), copy.line, str(copy)) == (type(error), line, str(error))
    assert trap.value.microtask == 4 and str(trap.value).startswith("integer division by zero\n  at source:3")
    with pytest.raises(FileNotFoundError, match="none.cmm"):
        cmm.load("none.cmm")
    with pytest.raises(cmm.Trap, match="overflow"):
        cmm.compile(">>int n; <<n * n;", check_numbers=True).run({"n": 10**5})


def test_limits():
    greedy = cmm.compile("int[1000000] a; while (true) { <<a[random(9)]; }")
    for limit in [{"max_steps": 1e6}, {"max_memory": "1M"}, {"max_output": 99}]:
        with pytest.raises(cmm.Trap, match="limit reached"):
            greedy.run(**limit)
    with pytest.raises(TimeoutError):
        run("while (true) {}", timeout=0.05)


def test_programs_pickle_also_from_the_first_release():
    program = cmm.compile(NOISE)
    assert np.array_equal(pickle.loads(pickle.dumps(program)).run(runs=5), program.run(runs=5))
    stored = pickle.loads((ROOT / "tests/fixtures/v1/program.pickle").read_bytes())
    assert stored.run({"n": 6}).tolist() == [42]
    with pytest.raises(ValueError, match="damaged"):
        cmm.Program(bytes(program)[:-1])


def test_a_checkpoint_goes_back_and_forth_with_the_command(start, cmmc, tmp_path):
    program, job = cmm.compile(NOISE), {"range": range(50_000), "checkpoint": tmp_path / "c"}
    with pytest.raises(cmm.Paused):
        program.run(**job, pause_after=100_000)
    assert start(*cmmc, "resume", "c", "--pause-after", "100000").wait() == 75
    assert np.array_equal(program.run(**job), program.run(range=range(50_000)))
    with pytest.raises(ValueError, match="another job"):
        program.run(**job, seed=1)


def test_a_server_s_provider_does_the_work(server, start, cmmc):
    program = cmm.compile(NOISE)
    with pytest.raises(cmm.Timeout), warnings.catch_warnings(action="ignore"):
        program.run(runs=9, server=server, no_local=True, timeout="100ms")
    with pytest.raises(RuntimeWarning, match="no provider"), warnings.catch_warnings(action="error"):
        program.run(runs=9, server=server, no_local=True, timeout=PATIENCE)
    provider = start(
        *cmmc, "provide", "--server", server, "--zone", "lab", "--min-battery=0", "--temperature-margin=off"
    )
    wait_for("the provider", lambda: provider.poll() is not None or "ready" in provider.log.read_text())
    assert provider.poll() is None, provider.log.read_text()
    assert np.array_equal(program.run(runs=9999, server=server, no_local=True, zone="lab"), program.run(runs=9999))


def test_a_swarm_s_provider_does_the_work(cmmc, tmp_path):
    job = "cmm.compile('<<rangeLowerBound;').run(range='0..9', swarm='k', peer=['127.0.0.1:4711'], no_local=True)"
    script = f"""
        PATH=$PATH:/usr/sbin; ip link set lo up; "$@" swarm new k
        "$@" provide --swarm k --listen 127.0.0.1:4711 --min-battery 0 --temperature-margin off 2>log &
        trap "kill $!" EXIT
        until grep -q ready log; do kill -0 $!; sleep 0.1; done
        {sys.executable} -c "import cmm; print({job}.sum())"
    """
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-ec", script, "sh", *cmmc]
    environment = os.environ | {"XDG_DATA_HOME": str(tmp_path)}
    assert subprocess.check_output(isolated, cwd=tmp_path, env=environment, text=True) == "36\n"


def test_a_checkpoint_leaves_its_zone_only_with_any_zone(server, tmp_path):
    program = cmm.compile(NOISE)
    saving = {"runs": 9999, "checkpoint": tmp_path / "job.ckpt"}
    with pytest.raises(cmm.Paused):
        program.run(**saving, server=server, zone="lab", pause_after=100)
    with pytest.raises(cmm.InputError, match="kept to the zone `lab`"):
        program.run(**saving, server=server, zone="cloud")
    assert np.array_equal(program.run(**saving, server=server, any_zone=True), program.run(runs=9999))


def test_the_command_starts_itself_for_tests(start, cmmc):
    assert start(*cmmc, "test", ROOT / "tests/cases/arithmetic/rounding_a_known_nan.cmm").wait() == 0
