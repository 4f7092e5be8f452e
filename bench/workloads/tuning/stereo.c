// The sum of the disparities between two SIZE x SIZE pictures, by block matching.
#include <limits.h>

#include "../twin.h"

enum { RADIUS = 3, SHIFTS = 24 };

static int difference(const int *left, const int *right, int size, int x, int y, int shift) {
    int sum = 0;
    for (int dy = -RADIUS; dy <= RADIUS; dy++)
        for (int dx = -RADIUS; dx <= RADIUS; dx++) {
            int at = (y + dy) * size + x + dx;
            sum += abs(left[at] - right[at - shift]);
        }
    return sum;
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    int size = atoi(argv[1]);
    const int *left = read_array(argv[2], sizeof(int), NULL), *right = read_array(argv[3], sizeof(int), NULL);
    long long sum = 0;
    for (int y = RADIUS; y < size - RADIUS; y++)
        for (int x = RADIUS; x < size - RADIUS; x++) {
            int best = INT_MAX, best_shift = 0;
            for (int shift = 0; shift < SHIFTS && shift <= x - RADIUS; shift++) {
                int cost = difference(left, right, size, x, y, shift);
                if (cost < best) {
                    best = cost;
                    best_shift = shift;
                }
            }
            sum += best_shift;
        }
    printf("%lld\n", sum);
    return 0;
}
