// The sum of the pixels of a SIZE x SIZE picture after a Gaussian blur.
#include "../twin.h"

enum { RADIUS = 9, SIDE = 2 * RADIUS + 1 };
static const float SIGMA = 3.0f;

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int size = atoi(argv[1]);
    const float *picture = read_array(argv[2], sizeof(float), NULL);

    float weights[SIDE][SIDE], total = 0.0f;
    for (int dy = -RADIUS; dy <= RADIUS; dy++)
        for (int dx = -RADIUS; dx <= RADIUS; dx++) {
            float weight = expf(-(float)(dx * dx + dy * dy) / (2.0f * SIGMA * SIGMA));
            weights[dy + RADIUS][dx + RADIUS] = weight;
            total += weight;
        }

    double checksum = 0.0;
    for (int y = 0; y < size; y++)
        for (int x = 0; x < size; x++) {
            float sum = 0.0f;
            for (int dy = -RADIUS; dy <= RADIUS; dy++) {
                int row = clamp(y + dy, 0, size - 1);
                for (int dx = -RADIUS; dx <= RADIUS; dx++)
                    sum += weights[dy + RADIUS][dx + RADIUS] * picture[row * size + clamp(x + dx, 0, size - 1)];
            }
            checksum += sum / total;
        }
    printf("%.17g\n", checksum);
    return 0;
}
