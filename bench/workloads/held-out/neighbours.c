// The sum of the predictions for SIZE queries, each the mean value of its five nearest points.
#include "../twin.h"

enum { FEATURES = 8, K = 5 };

static float predict(const float *points, const float *values, int count, const float *query) {
    float nearest[K];
    int index[K] = {0};
    for (int k = 0; k < K; k++) nearest[k] = 1e30f;
    for (int p = 0; p < count; p++) {
        float distance = 0.0f;
        for (int f = 0; f < FEATURES; f++) {
            float d = points[p * FEATURES + f] - query[f];
            distance += d * d;
        }
        if (distance < nearest[K - 1]) {
            int k = K - 1;
            for (; k > 0 && nearest[k - 1] > distance; k--) {
                nearest[k] = nearest[k - 1];
                index[k] = index[k - 1];
            }
            nearest[k] = distance;
            index[k] = p;
        }
    }
    float sum = 0.0f;
    for (int k = 0; k < K; k++) sum += values[index[k]];
    return sum / K;
}

int main(int argc, char **argv) {
    if (argc != 5) return 2;
    int size = atoi(argv[1]), count;
    const float *points = read_array(argv[2], sizeof(float), NULL);
    const float *values = read_array(argv[3], sizeof(float), &count);
    const float *queries = read_array(argv[4], sizeof(float), NULL);
    double sum = 0.0;
    for (int query = 0; query < size; query++) sum += predict(points, values, count, queries + query * FEATURES);
    printf("%.17g\n", sum);
    return 0;
}
