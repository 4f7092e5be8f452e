// Reversi on bitboards: the discs of the last side to move, summed over SIZE games of pseudo-random moves.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define NOT_FIRST_FILE 0xFEFEFEFEFEFEFEFEu
#define NOT_LAST_FILE 0x7F7F7F7F7F7F7F7Fu
static const int SHIFTS[] = {1, 7, 8, 9};
static const uint64_t UP_MASKS[] = {NOT_FIRST_FILE, NOT_LAST_FILE, UINT64_MAX, NOT_FIRST_FILE};
static const uint64_t DOWN_MASKS[] = {NOT_LAST_FILE, NOT_FIRST_FILE, UINT64_MAX, NOT_LAST_FILE};

static uint64_t up(uint64_t discs, int line) { return discs << SHIFTS[line] & UP_MASKS[line]; }
static uint64_t down(uint64_t discs, int line) { return discs >> SHIFTS[line] & DOWN_MASKS[line]; }

static uint64_t legal_moves(uint64_t mine, uint64_t theirs) {
    uint64_t moves = 0;
    for (int line = 0; line < 4; line++) {
        uint64_t above = up(mine, line) & theirs, below = down(mine, line) & theirs;
        for (int i = 0; i < 5; i++) {
            above |= up(above, line) & theirs;
            below |= down(below, line) & theirs;
        }
        moves |= up(above, line) | down(below, line);
    }
    return moves & ~(mine | theirs);
}

static uint64_t flips(uint64_t move, uint64_t mine, uint64_t theirs) {
    uint64_t flipped = 0;
    for (int line = 0; line < 4; line++) {
        uint64_t run = 0, at = up(move, line);
        for (; at & theirs; at = up(at, line)) run |= at;
        if (at & mine) flipped |= run;
        run = 0, at = down(move, line);
        for (; at & theirs; at = down(at, line)) run |= at;
        if (at & mine) flipped |= run;
    }
    return flipped;
}

static int play(uint64_t game) {
    uint64_t state = (game + 1) * 0x2545F4914F6CDD1Du;
    uint64_t mine = 0x0000000810000000u, theirs = 0x0000001008000000u;
    for (int passes = 0; passes < 2;) {
        uint64_t moves = legal_moves(mine, theirs);
        if (moves == 0) {
            passes++;
        } else {
            passes = 0;
            state ^= state << 13;
            state ^= state >> 7;
            state ^= state << 17;
            for (int skip = (int)(state >> 40) % __builtin_popcountll(moves); skip > 0; skip--) moves &= moves - 1;
            uint64_t move = moves & -moves, flipped = flips(move, mine, theirs);
            mine |= move | flipped;
            theirs ^= flipped;
        }
        uint64_t held = mine;
        mine = theirs;
        theirs = held;
    }
    return __builtin_popcountll(theirs);
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    long long sum = 0;
    for (int game = 0, size = atoi(argv[1]); game < size; game++) sum += play(game);
    printf("%lld\n", sum);
    return 0;
}
