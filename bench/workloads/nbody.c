// The energy of twelve bodies under gravity after SIZE steps.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct { double x, y, z; } Vec;
typedef struct { Vec position, velocity; double mass; } Body;

enum { COUNT = 12 };
static const double DT = 0.001, SOFTENING = 0.01;

static Vec plus(Vec a, Vec b) { return (Vec){a.x + b.x, a.y + b.y, a.z + b.z}; }
static Vec minus(Vec a, Vec b) { return (Vec){a.x - b.x, a.y - b.y, a.z - b.z}; }
static Vec times(Vec a, double k) { return (Vec){a.x * k, a.y * k, a.z * k}; }
static double dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

static void advance(Body *bodies, int count) {
    for (int i = 0; i < count; i++)
        for (int j = i + 1; j < count; j++) {
            Vec gap = minus(bodies[i].position, bodies[j].position);
            double squared = dot(gap, gap) + SOFTENING;
            double pull = DT / (squared * sqrt(squared));
            bodies[i].velocity = minus(bodies[i].velocity, times(gap, bodies[j].mass * pull));
            bodies[j].velocity = plus(bodies[j].velocity, times(gap, bodies[i].mass * pull));
        }
    for (int i = 0; i < count; i++) bodies[i].position = plus(bodies[i].position, times(bodies[i].velocity, DT));
}

static double energy(const Body *bodies, int count) {
    double total = 0.0;
    for (int i = 0; i < count; i++) {
        total += 0.5 * bodies[i].mass * dot(bodies[i].velocity, bodies[i].velocity);
        for (int j = i + 1; j < count; j++) {
            Vec gap = minus(bodies[i].position, bodies[j].position);
            total -= bodies[i].mass * bodies[j].mass / sqrt(dot(gap, gap) + SOFTENING);
        }
    }
    return total;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int size = atoi(argv[1]);
    Body bodies[COUNT];
    for (int i = 0; i < COUNT; i++) {
        Vec position = {i % 3 - 1, i % 4 - 1.5, i % 5 - 2};
        bodies[i] = (Body){position, {-0.25 * position.y, 0.25 * position.x, 0.0}, 1.0 + 0.125 * i};
    }
    for (int step = 0; step < size; step++) advance(bodies, COUNT);
    printf("%.17g\n", energy(bodies, COUNT));
    return 0;
}
