// The sum of the shades of a SIZE x SIZE picture of Newton's fractal for z^3 = 1.
#include "../twin.h"

enum { LIMIT = 64 };

typedef struct { double re, im; } Complex;

static Complex times(Complex a, Complex b) { return (Complex){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }

static Complex over(Complex a, Complex b) {
    double scale = b.re * b.re + b.im * b.im;
    return (Complex){(a.re * b.re + a.im * b.im) / scale, (a.im * b.re - a.re * b.im) / scale};
}

static int shade(Complex z) {
    for (int count = 0; count < LIMIT; count++) {
        Complex square = times(z, z), cube = times(square, z);
        Complex step = over((Complex){cube.re - 1.0, cube.im}, (Complex){3.0 * square.re, 3.0 * square.im});
        z = (Complex){z.re - step.re, z.im - step.im};
        if (step.re * step.re + step.im * step.im < 1e-20) return (z.re > 0.0 ? 0 : z.im > 0.0 ? 1 : 2) * LIMIT + count;
    }
    return 255;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int size = atoi(argv[1]);
    long long sum = 0;
    for (int y = 0; y < size; y++)
        for (int x = 0; x < size; x++)
            sum += shade((Complex){(x + 0.5) / size * 4.0 - 2.0, (y + 0.5) / size * 4.0 - 2.0});
    printf("%lld\n", sum);
    return 0;
}
