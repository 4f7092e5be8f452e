// The sum of the correlation coefficients of SIZE bootstrap samples.
#include "../twin.h"

static double resampled_correlation(const double *xs, const double *ys, int n, Rng *rng) {
    double sum_x = 0.0, sum_y = 0.0, sum_xx = 0.0, sum_yy = 0.0, sum_xy = 0.0;
    for (int i = 0; i < n; i++) {
        int pick = below(rng, n);
        double x = xs[pick], y = ys[pick];
        sum_x += x;
        sum_y += y;
        sum_xx += x * x;
        sum_yy += y * y;
        sum_xy += x * y;
    }
    return (n * sum_xy - sum_x * sum_y) / sqrt((n * sum_xx - sum_x * sum_x) * (n * sum_yy - sum_y * sum_y));
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    int size = atoi(argv[1]), n;
    const double *xs = read_array(argv[2], sizeof(double), &n), *ys = read_array(argv[3], sizeof(double), NULL);
    double sum = 0.0;
    for (int run = 0; run < size; run++) {
        Rng rng = rng_for(run);
        sum += resampled_correlation(xs, ys, n, &rng);
    }
    printf("%.17g\n", sum);
    return 0;
}
