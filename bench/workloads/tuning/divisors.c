// The sum, over the numbers up to SIZE, of their divisors that end in 1.
#include "../twin.h"

typedef struct { int *items, length, capacity; } List;

static inline void append(List *list, int value) {
    if (list->length == list->capacity) {
        list->capacity = list->capacity ? 2 * list->capacity : 8;
        list->items = realloc(list->items, list->capacity * sizeof *list->items);
    }
    list->items[list->length++] = value;
}

static void list_divisors(int n, const int *least_factor, List *divisors) {
    divisors->length = 0;
    append(divisors, 1);
    while (n > 1) {
        int prime = least_factor[n], known = divisors->length, power = 1;
        while (least_factor[n] == prime) {
            n /= prime;
            power *= prime;
            for (int i = 0; i < known; i++) append(divisors, divisors->items[i] * power);
        }
    }
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int size = atoi(argv[1]), *least_factor = calloc(size + 1, sizeof(int));
    List primes = {0}, divisors = {0};
    for (int n = 2; n <= size; n++) {
        if (least_factor[n] == 0) {
            least_factor[n] = n;
            append(&primes, n);
        }
        for (int i = 0; i < primes.length; i++) {
            int prime = primes.items[i];
            if (prime > least_factor[n] || (long long)prime * n > size) break;
            least_factor[prime * n] = prime;
        }
    }
    long long total = 0;
    for (int n = 1; n <= size; n++) {
        list_divisors(n, least_factor, &divisors);
        for (int i = 0; i < divisors.length; i++)
            if (divisors.items[i] % 10 == 1) total += divisors.items[i];
    }
    printf("%lld\n", total);
    return 0;
}
