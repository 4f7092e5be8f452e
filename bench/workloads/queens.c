// The ways to place SIZE queens on a board so that none attacks another, by backtracking.
// The first queen stays in the left half, as the rest are mirror images.
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static int size;
static bool *columns, *rising, *falling;
static long long solutions;

static void place(int row) {
    if (row == size) {
        solutions++;
        return;
    }
    int end = row == 0 ? size / 2 : size;
    for (int column = 0; column < end; column++) {
        int up = row + column, down = row - column + size;
        if (columns[column] || rising[up] || falling[down]) continue;
        columns[column] = rising[up] = falling[down] = true;
        place(row + 1);
        columns[column] = rising[up] = falling[down] = false;
    }
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    size = atoi(argv[1]);
    columns = calloc(size, sizeof(bool));
    rising = calloc(2 * size, sizeof(bool));
    falling = calloc(2 * size, sizeof(bool));
    if (!columns || !rising || !falling) return 1;
    place(0);
    printf("%lld\n", solutions);
    return 0;
}
