// The total length of SIZE random Bezier curves of degrees 2 to 6.
#include "../twin.h"

enum { CHORDS = 32 };

static double point_at(const double *control, int count, double t) {
    double work[count];
    for (int i = 0; i < count; i++) work[i] = control[i];
    for (int level = count - 1; level > 0; level--)
        for (int i = 0; i < level; i++) work[i] += t * (work[i + 1] - work[i]);
    return work[0];
}

static double random_curve_length(Rng *rng) {
    int count = 3 + below(rng, 5);
    double xs[7], ys[7];
    for (int i = 0; i < count; i++) {
        xs[i] = uniform_double(rng);
        ys[i] = uniform_double(rng);
    }
    double x = xs[0], y = ys[0], sum = 0.0;
    for (int chord = 1; chord <= CHORDS; chord++) {
        double t = (double)chord / CHORDS;
        double next_x = point_at(xs, count, t), next_y = point_at(ys, count, t);
        sum += sqrt((next_x - x) * (next_x - x) + (next_y - y) * (next_y - y));
        x = next_x;
        y = next_y;
    }
    return sum;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int size = atoi(argv[1]);
    Rng rng = rng_for(0);
    double total = 0.0;
    for (int curve = 0; curve < size; curve++) total += random_curve_length(&rng);
    printf("%.17g\n", total);
    return 0;
}
