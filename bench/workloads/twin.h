// What the C twins share: the draws that C-- gives a microtask, and reading an input array.
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { uint32_t a, b, c, d; } Rng;

static inline uint64_t splitmix64(uint64_t z) {
    z += 0x9E3779B97F4A7C15u;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9u;
    z = (z ^ z >> 27) * 0x94D049BB133111EBu;
    return z ^ z >> 31;
}

// The generator of the microtask whose piece begins at `start`, at seed 0.
static inline Rng rng_for(uint64_t start) {
    uint64_t state = splitmix64(0) + start;
    uint64_t first = splitmix64(state), second = splitmix64(state + 0x9E3779B97F4A7C15u);
    return (Rng){(uint32_t)first, (uint32_t)(first >> 32), (uint32_t)second, (uint32_t)(second >> 32)};
}

static inline uint32_t rotl32(uint32_t x, int n) { return x << n | x >> (32 - n); }

// xoshiro128++.
static inline uint32_t draw(Rng *r) {
    uint32_t result = rotl32(r->a + r->d, 7) + r->a;
    uint32_t shifted = r->b << 9;
    r->c ^= r->a;
    r->d ^= r->b;
    r->b ^= r->c;
    r->a ^= r->d;
    r->c ^= shifted;
    r->d = rotl32(r->d, 11);
    return result;
}

static inline float uniform_float(Rng *r) { return (float)(draw(r) >> 8) * 0x1p-24f; }

static inline double uniform_double(Rng *r) {
    uint64_t high = draw(r);
    return (double)((high << 32 | draw(r)) >> 11) * 0x1p-53;
}

// Uniform in [0, n), by Lemire's method.
static inline int below(Rng *r, uint32_t n) {
    for (;;) {
        uint64_t product = (uint64_t)draw(r) * n;
        uint32_t low = (uint32_t)product;
        if (low >= n || low >= -n % n) return (int)(product >> 32);
    }
}

// These two follow `normal` and `normalF` of the standard module `stats`.
static inline double normal(Rng *r) {
    double radius = sqrt(-2.0 * log(1.0 - uniform_double(r)));
    return radius * cos(2.0 * M_PI * uniform_double(r));
}

static inline float normal_float(Rng *r) {
    float radius = sqrtf(-2.0f * logf(1.0f - uniform_float(r)));
    return radius * cosf(2.0f * (float)M_PI * uniform_float(r));
}

static inline int clamp(int x, int low, int high) { return x < low ? low : x > high ? high : x; }

// The elements of a .npy file of version 1, whose type the caller knows. `count` may be null.
static inline void *read_array(const char *path, size_t element_size, int *count) {
    FILE *file = fopen(path, "rb");
    unsigned char start[10];
    if (!file || fread(start, sizeof start, 1, file) != 1) {
        perror(path);
        exit(1);
    }
    long offset = sizeof start + start[8] + 256 * start[9];
    fseek(file, 0, SEEK_END);
    size_t length = (ftell(file) - offset) / element_size;
    fseek(file, offset, SEEK_SET);
    void *elements = malloc(length * element_size);
    if (!elements || fread(elements, element_size, length, file) != length) {
        perror(path);
        exit(1);
    }
    fclose(file);
    if (count) *count = (int)length;
    return elements;
}
