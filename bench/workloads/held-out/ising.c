// The sum of the sizes of the magnetisations of SIZE Ising lattices, after Metropolis sweeps.
#include "../twin.h"

enum { SIDE = 20, SWEEPS = 50 };
static const float TEMPERATURE = 2.4f;

static int magnetisation(const float *acceptance, Rng *rng) {
    int spins[SIDE][SIDE], sum = 0;
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) spins[y][x] = draw(rng) >> 31 ? 1 : -1;
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        for (int y = 0; y < SIDE; y++)
            for (int x = 0; x < SIDE; x++) {
                int around = spins[y][(x + 1) % SIDE] + spins[y][(x + SIDE - 1) % SIDE] + spins[(y + 1) % SIDE][x] +
                             spins[(y + SIDE - 1) % SIDE][x];
                int cost = spins[y][x] * around;
                if (cost <= 0 || uniform_float(rng) < acceptance[cost]) spins[y][x] *= -1;
            }
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) sum += spins[y][x];
    return sum;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int size = atoi(argv[1]);
    float acceptance[5];
    for (int k = 0; k < 5; k++) acceptance[k] = expf(-2.0f * k / TEMPERATURE);
    long long sum = 0;
    for (int run = 0; run < size; run++) {
        Rng rng = rng_for(run);
        sum += abs(magnetisation(acceptance, &rng));
    }
    printf("%lld\n", sum);
    return 0;
}
