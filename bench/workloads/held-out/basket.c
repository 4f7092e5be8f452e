// An Asian call on a basket of five correlated assets: the sum of the discounted payoffs of SIZE paths.
#include "../twin.h"

enum { ASSETS = 5, DATES = 24 };
static const double STRIKE = 100.0, RATE = 0.03, YEARS = 2.0, CORRELATION = 0.4;
static const double SPOT[] = {100.0, 95.0, 105.0, 90.0, 110.0};
static const double VOLATILITY[] = {0.2, 0.25, 0.3, 0.15, 0.35};
static double factor[ASSETS][ASSETS];

static void cholesky(void) {
    for (int i = 0; i < ASSETS; i++)
        for (int j = 0; j <= i; j++) {
            double rest = i == j ? 1.0 : CORRELATION;
            for (int k = 0; k < j; k++) rest -= factor[i][k] * factor[j][k];
            factor[i][j] = i == j ? sqrt(rest) : rest / factor[j][j];
        }
}

static double payoff(Rng *rng) {
    double dt = YEARS / DATES, total = 0.0, price[ASSETS], shock[ASSETS];
    memcpy(price, SPOT, sizeof price);
    for (int date = 0; date < DATES; date++) {
        for (int i = 0; i < ASSETS; i++) shock[i] = normal(rng);
        for (int i = 0; i < ASSETS; i++) {
            double z = 0.0;
            for (int j = 0; j <= i; j++) z += factor[i][j] * shock[j];
            double sigma = VOLATILITY[i];
            price[i] *= exp((RATE - 0.5 * sigma * sigma) * dt + sigma * sqrt(dt) * z);
            total += price[i];
        }
    }
    return exp(-RATE * YEARS) * fmax(total / (ASSETS * DATES) - STRIKE, 0.0);
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int size = atoi(argv[1]);
    cholesky();
    double sum = 0.0;
    for (int run = 0; run < size; run++) {
        Rng rng = rng_for(run);
        sum += payoff(&rng);
    }
    printf("%.17g\n", sum);
    return 0;
}
