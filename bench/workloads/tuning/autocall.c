// An autocallable note on the worst of three assets: the sum of the discounted payoffs of SIZE paths.
#include "../twin.h"

enum { ASSETS = 3, WEEKS = 156, QUARTER = 13 };
static const float RATE = 0.03f, COUPON = 0.02f, BARRIER = 0.6f, CORRELATION = 0.5f, DT = 1.0f / 52;
static const float VOLATILITY[] = {0.2f, 0.3f, 0.25f};

static float payoff(Rng *rng) {
    float level[] = {1.0f, 1.0f, 1.0f}, worst = 0.0f;
    bool breached = false;
    for (int week = 1; week <= WEEKS; week++) {
        float market = normal_float(rng);
        worst = 1e30f;
        for (int i = 0; i < ASSETS; i++) {
            float z = sqrtf(CORRELATION) * market + sqrtf(1.0f - CORRELATION) * normal_float(rng);
            float sigma = VOLATILITY[i];
            level[i] *= expf((RATE - 0.5f * sigma * sigma) * DT + sigma * sqrtf(DT) * z);
            if (level[i] < worst) worst = level[i];
        }
        if (worst < BARRIER) breached = true;
        if (week % QUARTER == 0 && worst >= 1.0f) return (1.0f + COUPON * (week / QUARTER)) * expf(-RATE * DT * week);
    }
    return (breached ? worst : 1.0f) * expf(-RATE * DT * WEEKS);
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int size = atoi(argv[1]);
    double sum = 0.0;
    for (int run = 0; run < size; run++) {
        Rng rng = rng_for(run);
        sum += payoff(&rng);
    }
    printf("%.17g\n", sum);
    return 0;
}
