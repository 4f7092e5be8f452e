// The edit distance between two pseudo-random DNA strings of SIZE letters, by dynamic programming.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int min(int a, int b) { return a < b ? a : b; }

static void invent(char *text, int length, uint32_t seed) {
    for (int i = 0; i < length; i++) {
        seed = seed * 1664525u + 1013904223u;
        text[i] = "ACGT"[seed >> 30];
    }
}

static int distance(const char *a, int a_length, const char *b, int b_length) {
    int *previous = calloc(b_length + 1, sizeof *previous), *current = calloc(b_length + 1, sizeof *current);
    if (!previous || !current) exit(1);
    for (int j = 0; j <= b_length; j++) previous[j] = j;
    for (int i = 1; i <= a_length; i++) {
        current[0] = i;
        for (int j = 1; j <= b_length; j++) {
            int replace = previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
            current[j] = min(replace, min(previous[j], current[j - 1]) + 1);
        }
        memcpy(previous, current, (b_length + 1) * sizeof *current);
    }
    int result = previous[b_length];
    free(previous), free(current);
    return result;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int size = atoi(argv[1]);
    char *first = malloc(size), *second = malloc(size);
    if (!first || !second) return 1;
    invent(first, size, 1);
    invent(second, size, 2);
    printf("%d\n", distance(first, size, second, size));
    free(first), free(second);
    return 0;
}
