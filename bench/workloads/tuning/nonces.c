// The sum of the nonces below SIZE whose hash begins with twelve zero bits.
#include "../twin.h"

static const uint64_t KEY = 0x243F6A8885A308D3, MULTIPLIER = 0x2545F4914F6CDD1D;
enum { ROUNDS = 8, ZEROS = 12 };

static uint64_t hash(uint64_t nonce) {
    uint64_t a = KEY, b = nonce;
    for (int round = 0; round < ROUNDS; round++) {
        a = (a + b) * MULTIPLIER;
        a ^= a >> 29;
        b = (b << 23 | b >> 41) ^ (a + round);
    }
    return a ^ b;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    long long size = atoll(argv[1]), sum = 0;
    for (long long nonce = 0; nonce < size; nonce++)
        if (hash(nonce) >> (64 - ZEROS) == 0) sum += nonce;
    printf("%lld\n", sum);
    return 0;
}
