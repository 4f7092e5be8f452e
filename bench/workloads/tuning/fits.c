// The sum of the constant terms of cubics fitted to SIZE windows of noisy samples.
#include "../twin.h"

enum { TERMS = 4 };

static void solve(double matrix[TERMS][TERMS], double right[TERMS]) {
    for (int pivot = 0; pivot < TERMS; pivot++)
        for (int row = pivot + 1; row < TERMS; row++) {
            double factor = matrix[row][pivot] / matrix[pivot][pivot];
            for (int column = pivot; column < TERMS; column++) matrix[row][column] -= factor * matrix[pivot][column];
            right[row] -= factor * right[pivot];
        }
    for (int row = TERMS - 1; row >= 0; row--) {
        for (int column = row + 1; column < TERMS; column++) right[row] -= matrix[row][column] * right[column];
        right[row] /= matrix[row][row];
    }
}

static double fit_window(int count, Rng *rng) {
    double samples[count];
    for (int i = 0; i < count; i++) samples[i] = 1.0 + uniform_double(rng);
    double matrix[TERMS][TERMS] = {{0}}, right[TERMS] = {0}, powers[TERMS];
    for (int i = 0; i < count; i++) {
        double x = (double)i / count - 0.5;
        powers[0] = 1.0;
        for (int k = 1; k < TERMS; k++) powers[k] = powers[k - 1] * x;
        for (int row = 0; row < TERMS; row++) {
            for (int column = 0; column < TERMS; column++) matrix[row][column] += powers[row] * powers[column];
            right[row] += powers[row] * samples[i];
        }
    }
    solve(matrix, right);
    return right[0];
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int size = atoi(argv[1]);
    Rng rng = rng_for(0);
    double total = 0.0;
    for (int window = 0; window < size; window++) total += fit_window(8 + below(&rng, 8), &rng);
    printf("%.17g\n", total);
    return 0;
}
