// The sum of the heights of a hanging cloth's points after SIZE time steps.
#include "../twin.h"

enum { SIDE = 32, POINTS = SIDE * SIDE, SPRINGS = 2 * SIDE * (SIDE - 1) };
static const float DT = 0.01f, STIFFNESS = 400.0f, DAMPING = 0.999f, GRAVITY = 9.81f;

typedef struct { float x, y, vx, vy; bool pinned; } Point;
typedef struct { int from, to; float rest; } Spring;

static Point points[POINTS];
static Spring springs[SPRINGS];

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int size = atoi(argv[1]), count = 0;
    Rng rng = rng_for(0);
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++) {
            int at = row * SIDE + column;
            points[at] = (Point){column, -row, uniform_float(&rng) - 0.5f, 0.0f, row == 0};
            if (column > 0) springs[count++] = (Spring){at - 1, at, 1.0f};
            if (row > 0) springs[count++] = (Spring){at - SIDE, at, 1.0f};
        }

    for (int step = 0; step < size; step++) {
        for (int i = 0; i < SPRINGS; i++) {
            Point *from = &points[springs[i].from], *to = &points[springs[i].to];
            float dx = to->x - from->x, dy = to->y - from->y;
            float distance = sqrtf(dx * dx + dy * dy);
            float pull = STIFFNESS * DT * (distance - springs[i].rest) / distance;
            from->vx += pull * dx;
            from->vy += pull * dy;
            to->vx -= pull * dx;
            to->vy -= pull * dy;
        }
        for (Point *point = points; point < points + POINTS; point++) {
            if (point->pinned) continue;
            point->vx *= DAMPING;
            point->vy = point->vy * DAMPING - GRAVITY * DT;
            point->x += point->vx * DT;
            point->y += point->vy * DT;
        }
    }

    double heights = 0.0;
    for (int i = 0; i < POINTS; i++) heights += points[i].y;
    printf("%.17g\n", heights);
    return 0;
}
