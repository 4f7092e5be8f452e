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

// Normal draws, by the method of the standard module `stats`: the quantile of a uniform number, from ratios of
// polynomials. A row has a term of the numerator and one of the denominator, highest first.
static const double NORMAL_CENTRE[][2] = {
    {4734.464030577049, 227889.54841875273},
    {657513.614105953, 1373407.3694070783},
    {2671558.930882432, 2050347.947628218},
    {2243471.77383516, 1075571.070717806},
    {576516.0631286966, 207762.19034242383},
    {48106.18982197334, 14067.028808358553},
    {1155.938948806904, 281.28991359046034},
    {5.082686773128128, 1.0},
};
static const double NORMAL_TAIL[][2] = {
    {6.871161853382458e-05, 0.00924294952863654},
    {0.05314295769492538, 0.3812812471580743},
    {1.4106058891720863, 2.7639026812012153},
    {5.946080653667672, 4.025809419204544},
    {2.9785032742055275, 1.0},
};
static const float NORMAL_CENTRE_FLOAT[][2] = {
    {270.402283f, 6670.03711f},
    {17544.207f, 20361.5605f},
    {29842.0215f, 15162.3916f},
    {8605.63184f, 2978.77441f},
    {525.391418f, 140.09227f},
    {4.84335184f, 1.0f},
};
static const float NORMAL_TAIL_FLOAT[][2] = {
    {0.00292990101f, 0.127036169f},
    {0.567105353f, 1.17745113f},
    {2.3208971f, 1.0f},
};

static inline double polynomial_ratio(const double terms[][2], int count, double x) {
    double top = terms[0][0], bottom = terms[0][1];
#pragma GCC unroll 8
    for (int i = 1; i < count; i++) {
        top = top * x + terms[i][0];
        bottom = bottom * x + terms[i][1];
    }
    return top / bottom;
}

static inline float polynomial_ratio_float(const float terms[][2], int count, float x) {
    float top = terms[0][0], bottom = terms[0][1];
#pragma GCC unroll 8
    for (int i = 1; i < count; i++) {
        top = top * x + terms[i][0];
        bottom = bottom * x + terms[i][1];
    }
    return top / bottom;
}

static inline double normal(Rng *r) {
    int32_t high = (int32_t)draw(r);
    uint32_t low = draw(r);
    int32_t beyond = INT32_MAX - (high ^ high >> 31);
    if (beyond < 1 << 21) {
        double root = sqrt(-2.0 * log((beyond + ((low >> 1) + 0.5) * 0x1p-31) * 0x1p-32));
        return copysign(root - polynomial_ratio(NORMAL_TAIL, 5, root), high);
    }
    double q = (high + 0.5 + (int32_t)low * 0x1p-32) * 0x1p-31;
    return q * polynomial_ratio(NORMAL_CENTRE, 8, sqrt((1.0 - q) * (1.0 + q)));
}

static inline float normal_float(Rng *r) {
    int32_t high = (int32_t)draw(r);
    int32_t beyond = INT32_MAX - (high ^ high >> 31);
    if (beyond < 1 << 21) {
        float root = sqrtf(-2.0f * logf((beyond + ((draw(r) >> 1) + 0.5f) * 0x1p-31f) * 0x1p-32f));
        return copysignf(root - polynomial_ratio_float(NORMAL_TAIL_FLOAT, 3, root), high);
    }
    float q = (high + 0.5f) * 0x1p-31f;
    return q * polynomial_ratio_float(NORMAL_CENTRE_FLOAT, 6, sqrtf((1.0f - q) * (1.0f + q)));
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
