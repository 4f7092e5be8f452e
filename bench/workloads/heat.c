// Heat spreading over a SIZE x SIZE plate, by a five-point stencil: the total after STEPS steps.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS = 400 };
static const double RATE = 0.2;

static void diffuse(const double *restrict from, double *restrict to, int n) {
    for (int y = 1; y < n - 1; y++)
        for (int x = 1; x < n - 1; x++) {
            int at = y * n + x;
            double around = from[at - n] + from[at - 1] + from[at + 1] + from[at + n];
            to[at] = from[at] + RATE * (around - 4.0 * from[at]);
        }
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int size = atoi(argv[1]), count = size * size;
    double *plate = calloc(count, sizeof *plate), *next = calloc(count, sizeof *next);
    if (!plate || !next) return 1;
    for (int i = 0; i < count; i++) plate[i] = 20 + i % 61;
    memcpy(next, plate, count * sizeof *plate);
    for (int step = 0; step < STEPS; step += 2) {
        diffuse(plate, next, size);
        diffuse(next, plate, size);
    }

    double total = 0.0;
    for (int i = 0; i < count; i++) total += plate[i] * (i % 7 + 1);
    printf("%.17g\n", total);
    free(plate), free(next);
    return 0;
}
