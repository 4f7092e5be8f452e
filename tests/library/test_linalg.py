"""Products, factors and solutions against NumPy's and SciPy's."""

import numpy as np
import pytest
import scipy.linalg

RANDOM = np.random.default_rng(1)


def declare(**arrays):
    """The start of a program that has these arrays, and `x` and `m` in unfit shapes for results."""
    source = "import linalg; double[3] x; double[2, 9] m;"
    for name, array in arrays.items():
        literal = str(array.tolist()).replace("[", "{").replace("]", "}")
        source += f"double[{',' * (array.ndim - 1)}] {name} := {literal};"
    return source


def assert_near(result, truth, bound):
    truth = np.ravel(truth)
    assert np.linalg.norm(result - truth) <= bound * np.linalg.norm(truth)


def assert_parts(output, *parts):
    """Each part is a true value and the relative error that it may have."""
    for truth, bound in parts:
        result, output = np.split(output, [np.size(truth)])
        assert_near(result, truth, bound)
    assert len(output) == 0


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (3, 7), (37, 18)])
def test_products_are_numpys(run, rows, columns):
    a, b, c = RANDOM.normal(size=(rows, columns)), RANDOM.normal(size=columns), RANDOM.normal(size=(columns, 5))
    source = """<<dotProduct(b, b); matVec(x, a, b); <<x;
        matMul(m, a, c); <<m, length(m, 0); transpose(m, a); <<m, length(m, 0);"""
    output = run(declare(a=a, b=b, c=c) + source)
    assert_parts(output, (b @ b, 1e-15), (a @ b, 1e-15), (a @ c, 1e-15), (rows, 0), (a.T, 0), (columns, 0))


@pytest.mark.parametrize("n", [1, 2, 5, 40])
def test_solutions_err_as_the_condition_allows(run, n):
    a, b = RANDOM.normal(size=(n, n)), RANDOM.normal(size=n)
    definite = a @ a.T + np.eye(n)
    lower = np.linalg.cholesky(definite)
    source = """solve(x, a, b); inverse(m, a); <<x, m, determinant(a);
        cholesky(m, definite); solveCholesky(x, m, b); <<m, x;
        solveLower(x, m, b); <<x; transpose(m, m); solveUpper(x, m, b); <<x;"""
    output = run(declare(a=a, b=b, definite=definite) + source)
    general = [np.linalg.solve(a, b), np.linalg.inv(a), np.linalg.det(a)]
    factored = [lower, np.linalg.solve(definite, b), np.linalg.solve(lower, b), np.linalg.solve(lower.T, b)]
    parts = [(truth, 1e-15 * np.linalg.cond(a)) for truth in general]
    assert_parts(output, *parts, *((truth, 1e-15 * np.linalg.cond(definite)) for truth in factored))


def test_a_result_may_replace_an_argument(run):
    a, b = RANDOM.normal(size=(6, 6)), RANDOM.normal(size=6)
    a = a @ a.T + np.eye(6)
    calls = ["matMul(@, m, m)", "transpose(@, m)", "inverse(@, m)", "cholesky(@, m)"]
    source = "".join(f"m := a; {call.replace('@', '#m')}; <<#m;" for call in calls) + "cholesky(m, a);"
    for name in ["matVec", "solve", "solveLower", "solveCholesky"]:
        source += f"x := b; {name}(#x, m, x); <<#x;"
    start = declare(a=a, b=b) + "double[] otherx; double[,] otherm;"
    in_place, apart = (run(start + source.replace("#", prefix)) for prefix in ["", "other"])
    assert np.array_equal(in_place, apart)


def test_units_do_not_make_a_matrix_singular(run):
    a, x = RANDOM.normal(size=(4, 4)), RANDOM.normal(size=4)
    rows, columns = np.array([1e-200, 1e-190, 1e200, 1e190]), np.array([1e40, 1, 1e-40, 1])
    definite = a @ a.T
    source = "solve(x, a, b); cholesky(m, definite); <<x, determinant(a), m;"
    scaled = {"a": a * np.outer(rows, columns), "b": rows * (a @ x), "definite": definite * np.outer(columns, columns)}
    expected = [*(x / columns), np.linalg.det(a), *(np.linalg.cholesky(definite) * columns[:, None]).ravel()]
    assert run(declare(**scaled) + source) == pytest.approx(expected, rel=1e-11, abs=0)


def test_an_ill_conditioned_matrix_is_still_solved(run):
    a = scipy.linalg.hilbert(9)
    source = "solve(x, a, b); <<x; cholesky(m, a); solveCholesky(x, m, b); <<x;"
    output = run(declare(a=a, b=a.sum(axis=1)) + source)
    assert output == pytest.approx(np.ones(18), abs=1e-4)


def test_empty_and_singular_matrices_have_determinants(run):
    source = "double[,] a; double[] x; solve(x, a, x); cholesky(a, a); <<determinant(a), determinant({{0, 1}, {0, 2}});"
    assert list(run("import linalg;" + source)) == [1, 0]


@pytest.mark.parametrize(("call", "message"), [("solve(x, a, b)", "singular"), ("cholesky(m, a)", "not positive")])
def test_a_singular_matrix_traps_though_rounding_hides_it(cmmc, call, message):
    for n in [3, 4, 6, 10, 25]:
        tall = RANDOM.normal(size=(n, n - 1))
        ended = cmmc(f"{declare(a=tall @ tall.T, b=np.ones(n))}{call};", "--engine interp")
        assert ended.returncode == 3 and message in ended.stderr, n


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("<<dotProduct({1}, {1, 2})", "same length"),
        ("matVec(x, {{1, 2}}, {1, 2, 3})", "each column"),
        ("matMul(m, {{1}}, {{1}, {2}})", "a row for each column"),
        ("<<determinant({{1, 2}})", "square"),
        ("solve(x, {{1}}, {1, 2})", "each row"),
        ("solve(x, {{0.0 / 0.0}}, {1})", "NaN"),
        ("inverse(m, {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}})", "singular"),
        ("inverse(m, {{0}})", "singular"),
        ("cholesky(m, {{2, 0}, {1, 2}})", "symmetric"),
        ("cholesky(m, {{1.0 / 0.0}})", "finite"),
        ("cholesky(m, {{1, 2}, {2, 1}})", "not positive definite"),
        ("solveCholesky(x, {{2, 1}, {1, 2}}, {1, 1})", "zeros above"),
        ("solveLower(x, {{0}}, {1})", "singular"),
        ("solveUpper(x, {{2, 1}, {1, 2}}, {1, 1})", "zeros below"),
        ("solveUpper(x, {{0}}, {1})", "singular"),
    ],
)
def test_unfit_arguments_trap(trap, call, message):
    assert message in trap(f"import linalg; double[] x; double[,] m; {call};", "--engine interp").splitlines()[0]
