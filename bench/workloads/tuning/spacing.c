// The sum of the distances from each of SIZE atoms to its nearest neighbour, in a periodic box.
#include "../twin.h"

static const double BOX = 50.0;

static double separation(double a, double b) {
    double d = fabs(a - b);
    return d < BOX - d ? d : BOX - d;
}

int main(int argc, char **argv) {
    if (argc != 5) return 2;
    int size = atoi(argv[1]);
    const double *x = read_array(argv[2], sizeof(double), NULL);
    const double *y = read_array(argv[3], sizeof(double), NULL);
    const double *z = read_array(argv[4], sizeof(double), NULL);
    double sum = 0.0;
    for (int atom = 0; atom < size; atom++) {
        double nearest = 3 * BOX * BOX;
        for (int other = 0; other < size; other++) {
            if (other == atom) continue;
            double dx = separation(x[atom], x[other]);
            double dy = separation(y[atom], y[other]);
            double dz = separation(z[atom], z[other]);
            double squared = dx * dx + dy * dy + dz * dz;
            if (squared < nearest) nearest = squared;
        }
        sum += sqrt(nearest);
    }
    printf("%.17g\n", sum);
    return 0;
}
