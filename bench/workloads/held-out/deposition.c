// A checksum of how far SIZE grains drop as they settle on a growing surface.
#include "../twin.h"

enum { SIDE = 128, BINS = 8 };
static const int DX[] = {1, -1, 0, 0}, DY[] = {0, 0, 1, -1};
static int height[SIDE * SIDE], drops[BINS];

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int size = atoi(argv[1]);
    Rng rng = rng_for(0);
    for (int grain = 0; grain < size; grain++) {
        int x = below(&rng, SIDE), y = below(&rng, SIDE);
        int lowest = y * SIDE + x;
        for (int k = 0; k < 4; k++) {
            int site = ((y + DY[k]) & (SIDE - 1)) * SIDE + ((x + DX[k]) & (SIDE - 1));
            if (height[site] < height[lowest]) lowest = site;
        }
        height[lowest]++;
        drops[clamp(height[y * SIDE + x] - height[lowest], 0, BINS - 1)]++;
    }
    long long checksum = 0;
    for (int bin = 0; bin < BINS; bin++) checksum += (long long)(bin + 1) * drops[bin];
    printf("%lld\n", checksum);
    return 0;
}
