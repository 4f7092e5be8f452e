// A checksum of the opinions that agents on a ring take in SIZE meetings.
#include "../twin.h"

enum { AGENTS = 4096, OPINIONS = 100, REACH = 3 };
static int opinion[AGENTS], taken[OPINIONS];

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int size = atoi(argv[1]);
    Rng rng = rng_for(0);
    for (int agent = 0; agent < AGENTS; agent++) opinion[agent] = below(&rng, OPINIONS);
    for (int meeting = 0; meeting < size; meeting++) {
        int agent = below(&rng, AGENTS);
        int sum = opinion[below(&rng, AGENTS)];
        for (int d = 1; d <= REACH; d++)
            sum += opinion[(agent + d) & (AGENTS - 1)] + opinion[(agent - d) & (AGENTS - 1)];
        int next = clamp((sum + REACH) / (2 * REACH + 1) + below(&rng, 61) - 30, 0, OPINIONS - 1);
        opinion[agent] = next;
        taken[next]++;
    }
    long long checksum = 0;
    for (int value = 0; value < OPINIONS; value++) checksum += (long long)value * taken[value];
    printf("%lld\n", checksum);
    return 0;
}
