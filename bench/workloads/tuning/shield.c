// The energy that SIZE neutrons carry through a shield of three layers. The runs go in pieces of GRAIN.
#include "../twin.h"

enum { LAYERS = 3, GRAIN = 1000 };
static const float EDGES[] = {0.0f, 2.0f, 5.0f, 6.0f};
static const float CROSS_SECTION[] = {1.2f, 0.7f, 2.0f};
static const float ABSORBED_SHARE[] = {0.02f, 0.05f, 0.15f};

static float history(Rng *rng) {
    float x = 0.0f, mu = 1.0f, energy = 2.0f;
    int layer = 0;
    for (;;) {
        float next = x - mu * logf(1.0f - uniform_float(rng)) / CROSS_SECTION[layer];
        if (next > EDGES[layer + 1]) {
            if (++layer == LAYERS) return energy;
            x = EDGES[layer];
        } else if (next < EDGES[layer]) {
            if (layer == 0) return 0.0f;
            x = EDGES[layer--];
        } else {
            x = next;
            if (uniform_float(rng) < ABSORBED_SHARE[layer]) return 0.0f;
            mu = 2.0f * uniform_float(rng) - 1.0f;
            energy *= 0.8f + 0.2f * uniform_float(rng);
        }
    }
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int size = atoi(argv[1]);
    double sum = 0.0;
    for (int start = 0; start < size; start += GRAIN) {
        Rng rng = rng_for(start);
        float through = 0.0f;
        for (int run = start; run < start + GRAIN && run < size; run++) through += history(&rng);
        sum += through;
    }
    printf("%.17g\n", sum);
    return 0;
}
