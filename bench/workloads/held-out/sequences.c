// The sum of the digits of the look-and-say sequences that grow from SIZE random seeds.
#include "../twin.h"

enum { GENERATIONS = 20 };

typedef struct { int *items, length, capacity; } List;

static inline void append(List *list, int value) {
    if (list->length == list->capacity) {
        list->capacity = list->capacity ? 2 * list->capacity : 8;
        list->items = realloc(list->items, list->capacity * sizeof *list->items);
    }
    list->items[list->length++] = value;
}

static void describe(const List *digits, List *description) {
    description->length = 0;
    for (int i = 0; i < digits->length;) {
        int start = i;
        while (i < digits->length && digits->items[i] == digits->items[start]) i++;
        append(description, i - start);
        append(description, digits->items[start]);
    }
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int size = atoi(argv[1]);
    Rng rng = rng_for(0);
    long long total = 0;
    for (int seed = 0; seed < size; seed++) {
        List digits = {0}, next = {0};
        for (int i = 0; i < 8; i++) append(&digits, 1 + below(&rng, 3));
        for (int generation = 0; generation < GENERATIONS; generation += 2) {
            describe(&digits, &next);
            describe(&next, &digits);
        }
        for (int i = 0; i < digits.length; i++) total += digits.items[i];
        free(digits.items);
        free(next.items);
    }
    printf("%lld\n", total);
    return 0;
}
