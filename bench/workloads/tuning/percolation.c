// The number of sites that get wet in SIZE random lattices, each flooded from its top row.
#include "../twin.h"

enum { SIDE = 32 };
static const float OPEN_SHARE = 0.5927f;

typedef struct {
    bool open[SIDE * SIDE];
    int stack[SIDE * SIDE], top, wet;
} Lattice;

static void flood(Lattice *lattice, int site) {
    if (lattice->open[site]) {
        lattice->open[site] = false;
        lattice->stack[lattice->top++] = site;
        lattice->wet++;
    }
}

static int wet_sites(Rng *rng) {
    Lattice lattice;
    lattice.top = lattice.wet = 0;
    for (int site = 0; site < SIDE * SIDE; site++) lattice.open[site] = uniform_float(rng) < OPEN_SHARE;
    for (int x = 0; x < SIDE; x++) flood(&lattice, x);
    while (lattice.top > 0) {
        int site = lattice.stack[--lattice.top], x = site % SIDE, y = site / SIDE;
        if (x > 0) flood(&lattice, site - 1);
        if (x < SIDE - 1) flood(&lattice, site + 1);
        if (y > 0) flood(&lattice, site - SIDE);
        if (y < SIDE - 1) flood(&lattice, site + SIDE);
    }
    return lattice.wet;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int size = atoi(argv[1]);
    long long sum = 0;
    for (int run = 0; run < size; run++) {
        Rng rng = rng_for(run);
        sum += wet_sites(&rng);
    }
    printf("%lld\n", sum);
    return 0;
}
