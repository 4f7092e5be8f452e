// Counts SIZE pseudo-random keys in a hash table with linear probing, and gives the sum of the squared counts.
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { BITS = 16, SLOTS = 1 << BITS, DISTINCT = 40000 };

static bool used[SLOTS];
static int keys[SLOTS], counts[SLOTS];

static int slot_of(int key) {
    uint32_t hash = (uint32_t)key * 0x2C1B3C6Du;
    hash = (hash ^ hash >> 15) * 0x297A2D39u;
    int slot = (int)(hash >> (32 - BITS));
    while (used[slot] && keys[slot] != key) slot = (slot + 1) & (SLOTS - 1);
    return slot;
}

static void count(int key) {
    int slot = slot_of(key);
    if (!used[slot]) {
        used[slot] = true;
        keys[slot] = key;
    }
    counts[slot]++;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    uint32_t state = 1;
    for (int i = 0, size = atoi(argv[1]); i < size; i++) {
        state = state * 1664525u + 1013904223u;
        count((int)(state >> 8) % DISTINCT);
    }

    long long squares = 0;
    for (int slot = 0; slot < SLOTS; slot++) squares += (long long)counts[slot] * counts[slot];
    printf("%lld\n", squares);
    return 0;
}
