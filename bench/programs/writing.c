// Prints COUNT scattered numbers, with digits enough to read them back: int, float or double for a KIND of 0, 1 or 2.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int kind = atoi(argv[1]), count = atoi(argv[2]);
    uint32_t state = 0;
    for (int i = 0; i < count; i++) {
        state = state * 1664525u + 1013904223u;
        int32_t x = (int32_t)state;
        if (kind == 0) printf("%d\n", x);
        else if (kind == 1) printf("%.9g\n", (float)x / 1000.0f);
        else printf("%.17g\n", x / 1000.0);
    }
    return 0;
}
