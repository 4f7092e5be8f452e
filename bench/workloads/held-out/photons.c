// The absorbed weight times its depth, summed over SIZE photon packets in a slab of tissue.
#include "../twin.h"

static const double ABSORPTION = 2.0, SCATTERING = 20.0, ANISOTROPY = 0.8, THICKNESS = 1.0;

static double scattering_cosine(Rng *rng) {
    double g = ANISOTROPY;
    double t = (1.0 - g * g) / (1.0 - g + 2.0 * g * uniform_double(rng));
    return (1.0 + g * g - t * t) / (2.0 * g);
}

static double packet(Rng *rng) {
    double z = 0.0, uz = 1.0, weight = 1.0, moment = 0.0;
    for (;;) {
        z -= uz * log(1.0 - uniform_double(rng)) / (ABSORPTION + SCATTERING);
        if (z < 0.0 || z > THICKNESS) break;
        double absorbed = weight * (ABSORPTION / (ABSORPTION + SCATTERING));
        moment += absorbed * z;
        weight -= absorbed;
        if (weight < 0.01) {
            if (uniform_double(rng) > 0.1) break;
            weight *= 10.0;
        }
        double cosine = scattering_cosine(rng);
        double squares = (1.0 - cosine * cosine) * (1.0 - uz * uz);
        uz = uz * cosine + sqrt(squares > 0.0 ? squares : 0.0) * cos(2.0 * M_PI * uniform_double(rng));
    }
    return moment;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int size = atoi(argv[1]);
    double sum = 0.0;
    for (int run = 0; run < size; run++) {
        Rng rng = rng_for(run);
        sum += packet(&rng);
    }
    printf("%.17g\n", sum);
    return 0;
}
