// The twin of lookup.cmm: the sum of a million look-ups in a table of the logarithms of factorials.
#include <math.h>
#include <stdio.h>

enum { ENTRIES = 1000000 };
static double log_factorial[ENTRIES];

int main(void) {
    for (int n = 1; n < ENTRIES; n++) log_factorial[n] = log_factorial[n - 1] + log(n);
    double sum = 0.0;
    for (long long item = 0; item < ENTRIES; item++) sum += log_factorial[item * 7919 % ENTRIES];
    printf("%.17g\n", sum);
    return 0;
}
