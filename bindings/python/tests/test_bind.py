import os
import pickle
import pydoc
import sys
from concurrent.futures import ThreadPoolExecutor

import cmm
import numpy as np
import pandas as pd
import pytest

TOTAL = cmm.compile(">>double[] xs; >>double k; >>int more := 0; <<k * xs[rangeLowerBound] + more;")
SUM = {"range": "0..xs_length", "reduce": "sum"}


def test_a_call_takes_the_remaining_inputs_and_keeps_none_of_them():
    total = TOTAL.bind({"xs": (1, 2, 3)}, **SUM)
    assert [total(k=2, more=1).item(), total(k=np.float32(1)).item(), total(k=1, xs=[5]).item()] == [15, 6, 5]
    with pytest.raises(cmm.InputError, match="`k` .double. is missing"):
        total()
    with pytest.raises(cmm.InputError, match="the nearest is `more`"):
        total(k=1, mroe=1)
    with pytest.raises(cmm.InputError, match="`threads` is no input of the program but an option"):
        total(k=1, threads=1)
    with pytest.raises(TypeError, match="double k.* as keywords"):
        total(1)
    assert TOTAL.bind(**SUM)(xs=np.ones(4), k=3).tolist() == [12]


@pytest.mark.parametrize(
    "xs",
    [
        np.ones(3),
        np.ones(3, "i2"),
        np.ones(6)[::2],
        np.ones(3, ">f8"),
        np.ones(3, "O"),
        [1, 1, 1],
        pd.Series([1.0] * 3),
    ],
)
def test_a_call_sees_the_present_values_of_a_bound_array(xs):
    total = TOTAL.bind({"xs": xs, "k": 1}, **SUM)
    assert total().item() == 3
    xs[1] = 10
    assert total().item() == 12


def test_varied_values_are_live_too_and_iterators_are_read_once():
    ks = np.array([1.0, 2.0])
    total = TOTAL.bind({"xs": [iter([1, 2]), iter([3, 4])]}, each={"more": iter([0]), "k": ks}, columns=1, **SUM)
    assert total().tolist() == [[0, 1, 10], [0, 2, 20]]
    ks[1] = 5
    assert total().tolist() == [[0, 1, 10], [0, 5, 50]]


def test_a_call_can_take_another_seed_and_another_out():
    program, out, other = cmm.compile("<<random(long);"), np.empty(3, "i8"), np.empty(3, "i8")
    draw = program.bind(runs=3, seed=5, out=out)
    for keywords, seed in [({"seed": -1}, -1), ({}, 5), ({"seed": np.int64(7)}, 7), ({"seed": None}, 5)]:
        assert draw(**keywords) is out and np.array_equal(out, program.run(runs=3, seed=seed))
    assert draw(out=other) is other
    with pytest.raises(cmm.InputError, match="`seed` cannot be `0.5`"):
        draw(seed=0.5)


def test_an_input_named_like_an_option_gets_the_keyword_unless_it_is_bound():
    program = cmm.compile(">>int seed, out, self; <<seed + out + self;")
    assert program.bind()(seed=1, out=2, self=4).tolist() == [7]
    with pytest.raises(cmm.InputError, match="could be the bound input or the option"):
        program.bind({"seed": 1})(seed=2, out=0, self=0)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({}, "needs `range` or `runs`"),
        ({"range": "0..xs_lenght"}, "no input `xs_lenght`"),
        ({"range": "0..xs_length", "runs": 3}, "`range` and `runs`"),
        ({"range": "0..xs_length", "overall": True}, "`overall`"),
        ({"runs": 1, "inputs": {"x": [1]}}, "the nearest is"),
        ({"runs": 1, "inputs": {"xs": np.array([2**53 + 1])}}, "cannot hold"),
        ({"runs": 1, "only": 1}, "microtask"),
        ({"runs": 1, "zone": "lab"}, "`zone` needs `server` or `swarm`"),
        ({"runs": 1, "out": [0]}, "not list"),
        ({"runs": 1, "out": np.empty(1, "f2")}, "not of float16"),
        ({"runs": 1, "executor": 3}, "a method `submit`"),
    ],
)
def test_mistakes_are_found_when_binding(keywords, cause):
    with pytest.raises(cmm.InputError, match=cause):
        TOTAL.bind(**keywords)


def test_what_a_later_input_decides_is_not_refused_when_binding():
    program = cmm.compile(">>int n; >>int[,] grid; >>int round; >>int[] xs := {0}; <<xs[0] + grid[0, 1] + round;")
    function = program.bind(range="1..n", only=2, rounds=2, feed="xs")
    assert repr(function) == "<cmm.BoundProgram(int n, int[,] grid, int[] xs := {0})>"
    assert function(n=4, grid=[[0, 5]]).tolist() == [11]


def test_a_checkpoint_and_an_executor_take_a_bound_array_as_it_is_at_the_call(tmp_path):
    xs = np.ones(4)
    with ThreadPoolExecutor(1) as pool:
        saved, remote = (
            TOTAL.bind({"xs": xs}, **SUM, **more) for more in [{"checkpoint": tmp_path / "c"}, {"executor": pool}]
        )
        for value, expected in [(2, 8), (3, 12)]:
            xs[:] = value
            assert remote(k=1).item() == expected
    assert saved(k=1).item() == 12
    xs[0] = 0
    with pytest.raises(cmm.InputError, match="another job"):
        saved(k=1)


@pytest.mark.parametrize("engine", ["auto", "gpu", "gpu-interp"])
def test_many_calls_from_many_threads_each_get_their_own_result(engine):
    xs = np.arange(3000.0)
    total = TOTAL.bind({"xs": xs}, **SUM, engine=engine)
    count = 400 if engine == "auto" else 6
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda k: total(k=k).item(), range(count))) == [k * xs.sum() for k in range(count)]


def test_a_call_keeps_no_reference_and_a_bound_program_pickles():
    xs = np.ones(3)
    before = sys.getrefcount(xs)
    assert TOTAL.bind({"k": 2}, **SUM)(xs=xs).item() == 6 and sys.getrefcount(xs) == before
    assert pickle.loads(pickle.dumps(TOTAL.bind({"xs": xs}, **SUM)))(k=2).item() == 6


def test_repr_and_help_show_inputs_defaults_and_outputs():
    program = cmm.compile("""
        >>double[,] grid; >>double rate := 0.05; >>char[] name := "a"; >>int[] steps := {1, 2, 3, 4, 5, 6, 7};
        tally long[4] seen; seen[0]++; <<price: rate;""")
    inputs = 'double[,] grid, double rate := 0.05, char[] name := "a", int[] steps := {1, 2, 3, 4, 5, 6, …}'
    assert repr(program) == f"<cmm.Program({inputs}) -> tally long[] seen, double price>"
    assert repr(cmm.compile('<<1; <<"a"; <<2;')) == "<cmm.Program() -> int, char[]>"
    for shown in [program, program.bind({"grid": [[1]]}), pickle.loads(pickle.dumps(program))]:
        lines = [line.strip() for line in pydoc.render_doc(shown, renderer=pydoc.plaintext).splitlines()]
        assert {"Inputs:", "double rate := 0.05", "Outputs:", "double price"} <= set(lines)
    assert "bind(self" in pydoc.render_doc(cmm.Program, renderer=pydoc.plaintext)


@pytest.mark.skipif(sys.platform != "linux", reason="threads are counted in /proc")
def test_many_programs_share_their_idle_threads():
    programs = [cmm.compile(f"<<{k} * rangeLowerBound;") for k in range(100)]
    before = len(os.listdir("/proc/self/task"))
    assert [program.run(range=range(100), threads=2)[1] for program in programs] == list(range(100))
    assert len(os.listdir("/proc/self/task")) < before + 20
