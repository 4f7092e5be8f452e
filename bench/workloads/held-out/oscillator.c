// The sum of the amplitudes of van der Pol oscillators, over SIZE dampings and 20 stiffnesses.
#include "../twin.h"

static const double END = 30.0, TOLERANCE = 1e-6;

static double acceleration(double x, double v, double mu, double spring) {
    return mu * (1.0 - x * x) * v - spring * x;
}

static double amplitude_of(double mu, double spring) {
    double t = 0.0, x = 0.5, v = 0.0, h = 0.01, amplitude = 0.0;
    double a = acceleration(x, v, mu, spring);
    while (t < END) {
        double v2 = v + 0.5 * h * a, a2 = acceleration(x + 0.5 * h * v, v2, mu, spring);
        double v3 = v + 0.75 * h * a2, a3 = acceleration(x + 0.75 * h * v2, v3, mu, spring);
        double next_x = x + h * (2.0 * v + 3.0 * v2 + 4.0 * v3) / 9.0;
        double next_v = v + h * (2.0 * a + 3.0 * a2 + 4.0 * a3) / 9.0;
        double next_a = acceleration(next_x, next_v, mu, spring);
        double error_x = -5.0 * v + 6.0 * v2 + 8.0 * v3 - 9.0 * next_v;
        double error_v = -5.0 * a + 6.0 * a2 + 8.0 * a3 - 9.0 * next_a;
        double error = h * sqrt(error_x * error_x + error_v * error_v) / 72.0;
        if (error <= TOLERANCE) {
            t += h;
            x = next_x;
            v = next_v;
            a = next_a;
            if (fabs(x) > amplitude) amplitude = fabs(x);
        }
        double growth = 0.9 * pow(TOLERANCE / error, 1.0 / 3.0);
        h *= growth < 0.2 ? 0.2 : growth > 5.0 ? 5.0 : growth;
    }
    return amplitude;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int size = atoi(argv[1]);
    double sum = 0.0;
    for (int i = 0; i < size; i++)
        for (int j = 0; j < 20; j++) sum += amplitude_of(0.5 + 5.0 * i / size, 0.5 + 0.25 * j);
    printf("%.17g\n", sum);
    return 0;
}
