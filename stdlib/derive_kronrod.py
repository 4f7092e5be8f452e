"""Derives the Gauss-Kronrod rule of 21 points with mpmath, and writes parts/constants_kronrod.cmm.

Run `cmmc fmt stdlib` afterwards.
"""

from collections.abc import Callable
from pathlib import Path

import mpmath as mp

GAUSS_POINTS = 10
HEADER = """// The Gauss-Kronrod rule of 21 points from -1 to 1. Written by derive_kronrod.py; do not edit.
// END_WEIGHTS give the value at 1 of the polynomial through the points.
"""


def moment(power: int) -> mp.mpf:
    """The integral of x^power from -1 to 1."""
    return mp.mpf(0 if power % 2 else 2) / (power + 1)


def zeros(coefficients: list[mp.mpf]) -> list[mp.mpf]:
    """The zeros of a polynomial whose coefficients start with the constant."""
    return sorted(mp.chop(x.real) for x in mp.polyroots(coefficients[::-1], maxsteps=200, extraprec=200))


def weights(nodes: list[mp.mpf], value_of_power: Callable[[int], mp.mpf]) -> list[mp.mpf]:
    """The weights that give these values for as many powers of x as there are nodes."""
    powers = range(len(nodes))
    return list(mp.lu_solve([[x**k for x in nodes] for k in powers], [value_of_power(k) for k in powers]))


def main() -> None:
    mp.mp.dps = 60
    n = GAUSS_POINTS
    legendre = mp.taylor(lambda x: mp.legendre(n, x), 0, n)

    def weighted(power: int) -> mp.mpf:
        return mp.fsum(c * moment(power + k) for k, c in enumerate(legendre))

    # Kronrod adds the zeros of the polynomial of degree n + 1 that is orthogonal, under the weight of Legendre's
    # polynomial, to all lower powers.
    lower = range(n + 1)
    stieltjes = mp.lu_solve([[weighted(j + k) for j in lower] for k in lower], [-weighted(n + 1 + k) for k in lower])
    gauss_nodes = zeros(legendre)
    nodes = sorted(gauss_nodes + zeros([*stieltjes, 1]))
    gauss = dict(zip(gauss_nodes, weights(gauss_nodes, moment), strict=True))
    tables = {
        "NODES": nodes,
        "KRONROD_WEIGHTS": weights(nodes, moment),
        "GAUSS_WEIGHTS": [gauss.get(x, 0) for x in nodes],
        "END_WEIGHTS": weights(nodes, lambda _: 1),
    }
    text = HEADER
    for name, table in tables.items():
        text += f"\nconst double[] {name} := {{{', '.join(repr(float(x)) for x in table)}}};\n"
    (Path(__file__).parent / "parts/constants_kronrod.cmm").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
