// The three workloads as one would write them in OpenCL C: a work item for each microtask, and no checks or steps.
// They keep the programs' arithmetic, but take `log` and `exp` from the device.

#pragma OPENCL FP_CONTRACT OFF

kernel void primes(global float *results, int count, int size) {
    int n = get_global_id(0);
    if (n >= count) return;
    bool prime = n >= 2;
    for (int d = 2; d < n; d++) {
        if (n % d == 0) {
            prime = false;
            break;
        }
    }
    results[n] = prime ? n : 0;
}

kernel void mandelbrot(global float *results, int count, int size) {
    int pixel = get_global_id(0);
    if (pixel >= count) return;
    float c_re = (pixel % size) / (float)size * 2.5f - 2.0f, c_im = (pixel / size) / (float)size * 2.5f - 1.25f;
    float re = 0, im = 0;
    int escape = 0;
    for (; escape < 500; escape++) {
        float next_re = re * re - im * im + c_re;
        im = re * im + im * re + c_im;
        re = next_re;
        if (sqrt(re * re + im * im) > 2.0f) break;
    }
    results[pixel] = escape;
}

static ulong splitmix(ulong *state) {
    ulong z = *state += 0x9E3779B97F4A7C15ul;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9ul;
    z = (z ^ z >> 27) * 0x94D049BB133111EBul;
    return z ^ z >> 31;
}

typedef struct { uint a, b, c, d; } Xoshiro;

static float uniform_draw(Xoshiro *s) {
    uint draw = rotate(s->a + s->d, 7u) + s->a, shifted = s->b << 9;
    s->c ^= s->a;
    s->d ^= s->b;
    s->b ^= s->c;
    s->a ^= s->d;
    s->c ^= shifted;
    s->d = rotate(s->d, 11u);
    return (draw >> 8) * 0x1p-24f;
}

// Each piece of 1,000 runs has the generator that C-- gives it at seed 0.
kernel void options(global float *results, int count, int size) {
    int piece = get_global_id(0);
    if (piece >= count) return;
    ulong seed = 0, state = splitmix(&seed) + 1000ul * piece, first = splitmix(&state), second = splitmix(&state);
    Xoshiro generator = {(uint)first, (uint)(first >> 32), (uint)second, (uint)(second >> 32)};
    float drift = 0.05f - 0.5f * 0.2f * 0.2f, payoffs = 0;
    for (int run = 0; run < 1000; run++) {
        float u, s;
        do {
            u = 2.0f * uniform_draw(&generator) - 1.0f;
            float v = 2.0f * uniform_draw(&generator) - 1.0f;
            s = u * u + v * v;
        } while (s >= 1.0f || s == 0.0f);
        float price = 100.0f * exp(drift + 0.2f * (u * sqrt(-2.0f * log(s) / s)));
        if (price > 100.0f) payoffs += price - 100.0f;
    }
    results[piece] = payoffs * exp(-0.05f);
}
