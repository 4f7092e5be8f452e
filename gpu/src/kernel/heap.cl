// A lane's heap: blocks are cut from the top, and freed ones wait in a list for each power of two.
//
// Nothing moves here. When the heap is used up the lane stops, and the host packs its arrays into a larger one.

// A free block holds the address of the next in its list, or 0, and its own size.
#define BLOCK_NEXT 0
#define BLOCK_SIZE 1

// Blocks up to this size are rounded up to a power of two, so that any freed one serves the next of its class.
#define SMALL_BLOCK 1024u

INLINE uint size_class(uint words) { return 31 - clz(words); }

APART void free_block(Lane *lane, uint base, uint size) {
    if (size == 0) return;
    if (base + size == WORD(lane, LANE_HEAP_TOP)) {
        WORD(lane, LANE_HEAP_TOP) = base;
        return;
    }
    uint list = size_class(size), listed = WORD(lane, LANE_FREE_CLASSES);
    WORD(lane, base + BLOCK_NEXT) = listed >> list & 1 ? WORD(lane, LANE_FREE_LISTS + list) : 0;
    WORD(lane, base + BLOCK_SIZE) = size;
    WORD(lane, LANE_FREE_LISTS + list) = base;
    WORD(lane, LANE_FREE_CLASSES) = listed | 1u << list;
}

// Makes the lane's spare block one of `least` words or more, and of `wanted` if there is room. Gives a status.
static uint take_spare_block(Lane *lane, uint least, uint wanted) {
    least = max(least, (uint)SMALLEST_BLOCK);
    wanted = max(wanted, least);
    if (wanted < SMALL_BLOCK) wanted = 2u << size_class(wanted - 1);

    uint list = size_class(wanted), listed = WORD(lane, LANE_FREE_CLASSES);
    bool fits = (listed >> list & 1) && WORD(lane, WORD(lane, LANE_FREE_LISTS + list) + BLOCK_SIZE) >= wanted;
    if (!fits && list < 31 && (listed >> (list + 1) & 1)) {
        list++;
        fits = true;
    }

    uint base, size;
    if (fits) {
        base = WORD(lane, LANE_FREE_LISTS + list);
        size = WORD(lane, base + BLOCK_SIZE);
        uint next = WORD(lane, base + BLOCK_NEXT);
        WORD(lane, LANE_FREE_LISTS + list) = next;
        if (next == 0) WORD(lane, LANE_FREE_CLASSES) = listed & ~(1u << list);
    } else {
        base = WORD(lane, LANE_HEAP_TOP);
        uint left = lane->heap_end - base;
        if (left < least) return explain(lane, SHORT_OF_HEAP, least);
        size = left < wanted ? least : wanted;
        WORD(lane, LANE_HEAP_TOP) = base + size;
    }
    WORD(lane, LANE_SPARE_BASE) = base;
    WORD(lane, LANE_SPARE_SIZE) = size;
    return GO;
}
