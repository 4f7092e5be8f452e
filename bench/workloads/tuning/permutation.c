// How many of SIZE shuffles of a list leave its halves at least as far apart as they were.
#include "../twin.h"

static long long gap(const long long *values, int count) {
    int half = count / 2;
    long long difference = 0;
    for (int i = 0; i < half; i++) difference += values[i] - values[half + i];
    return llabs(difference);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int size = atoi(argv[1]), count, extreme = 0;
    const long long *amounts = read_array(argv[2], sizeof(long long), &count);
    long long observed = gap(amounts, count), *shuffled = malloc(count * sizeof *shuffled);
    for (int run = 0; run < size; run++) {
        Rng rng = rng_for(run);
        memcpy(shuffled, amounts, count * sizeof *shuffled);
        for (int i = count - 1; i > 0; i--) {
            int j = below(&rng, i + 1);
            long long kept = shuffled[i];
            shuffled[i] = shuffled[j];
            shuffled[j] = kept;
        }
        extreme += gap(shuffled, count) >= observed;
    }
    printf("%d\n", extreme);
    return 0;
}
