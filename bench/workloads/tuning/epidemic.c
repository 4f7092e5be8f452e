// The sum of the peaks of SEIR epidemics, over SIZE rates of infection and 40 of recovery.
#include "../twin.h"

enum { STEPS = 2000 };
static const double INCUBATION = 0.2, DT = 0.1;

typedef struct { double s, e, i; } State;

static inline State slope(State y, double beta, double gamma) {
    double infections = beta * y.s * y.i;
    return (State){-infections, infections - INCUBATION * y.e, INCUBATION * y.e - gamma * y.i};
}

static inline State advanced(State y, State k, double h) {
    return (State){y.s + h * k.s, y.e + h * k.e, y.i + h * k.i};
}

static double peak_of(double beta, double gamma) {
    State y = {0.999, 0.0, 0.001};
    double peak = 0.0;
    for (int step = 0; step < STEPS; step++) {
        State k1 = slope(y, beta, gamma);
        State k2 = slope(advanced(y, k1, DT / 2), beta, gamma);
        State k3 = slope(advanced(y, k2, DT / 2), beta, gamma);
        State k4 = slope(advanced(y, k3, DT), beta, gamma);
        y.s += DT / 6 * (k1.s + 2 * k2.s + 2 * k3.s + k4.s);
        y.e += DT / 6 * (k1.e + 2 * k2.e + 2 * k3.e + k4.e);
        y.i += DT / 6 * (k1.i + 2 * k2.i + 2 * k3.i + k4.i);
        if (y.i > peak) peak = y.i;
    }
    return peak;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int size = atoi(argv[1]);
    double sum = 0.0;
    for (int i = 0; i < size; i++)
        for (int j = 0; j < 40; j++) sum += peak_of(0.2 + 0.8 * i / size, 0.05 + 0.005 * j);
    printf("%.17g\n", sum);
    return 0;
}
