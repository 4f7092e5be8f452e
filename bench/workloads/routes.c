// Dijkstra's shortest paths over a pseudo-random graph of SIZE nodes, whose edge list and heap grow as needed:
// the sum of all distances from each of the first SOURCES nodes.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct { int to, weight, next; } Edge;
typedef struct { int distance, node; } Entry;
typedef struct { Entry *entries; int length, capacity; } Heap;

enum { DEGREE = 4, SOURCES = 100, FAR = 1000000000 };

static int size, edge_count, edge_capacity, *first_edge;
static Edge *edges;

static void *doubled(void *items, int *capacity, size_t item_size) {
    *capacity = *capacity ? 2 * *capacity : 4;
    items = realloc(items, *capacity * item_size);
    if (!items) exit(1);
    return items;
}

static void connect(int from, int to, int weight) {
    if (edge_count == edge_capacity) edges = doubled(edges, &edge_capacity, sizeof *edges);
    edges[edge_count] = (Edge){to, weight, first_edge[from]};
    first_edge[from] = edge_count++;
}

static void push(Heap *heap, Entry entry) {
    if (heap->length == heap->capacity) heap->entries = doubled(heap->entries, &heap->capacity, sizeof entry);
    Entry *entries = heap->entries;
    int at = heap->length++;
    while (at > 0 && entries[(at - 1) / 2].distance > entry.distance) {
        entries[at] = entries[(at - 1) / 2];
        at = (at - 1) / 2;
    }
    entries[at] = entry;
}

static Entry pop(Heap *heap) {
    Entry *entries = heap->entries;
    int count = --heap->length, at = 0;
    Entry top = entries[0], last = entries[count];
    while (2 * at + 1 < count) {
        int child = 2 * at + 1;
        if (child + 1 < count && entries[child + 1].distance < entries[child].distance) child++;
        if (entries[child].distance >= last.distance) break;
        entries[at] = entries[child];
        at = child;
    }
    entries[at] = last;
    return top;
}

static long long distances_from(int source) {
    int *best = calloc(size, sizeof *best);
    if (!best) exit(1);
    for (int node = 0; node < size; node++) best[node] = FAR;
    Heap heap = {0};
    best[source] = 0;
    push(&heap, (Entry){0, source});
    long long sum = 0;
    while (heap.length > 0) {
        Entry nearest = pop(&heap);
        if (nearest.distance > best[nearest.node]) continue;
        sum += nearest.distance;
        for (int e = first_edge[nearest.node]; e >= 0; e = edges[e].next) {
            int distance = nearest.distance + edges[e].weight;
            if (distance < best[edges[e].to]) {
                best[edges[e].to] = distance;
                push(&heap, (Entry){distance, edges[e].to});
            }
        }
    }
    free(best), free(heap.entries);
    return sum;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    size = atoi(argv[1]);
    first_edge = calloc(size, sizeof *first_edge);
    if (!first_edge) return 1;
    uint32_t state = 1;
    for (int node = 0; node < size; node++) {
        first_edge[node] = -1;
        for (int i = 0; i < DEGREE; i++) {
            state = state * 1664525u + 1013904223u;
            connect(node, (int)(state >> 8) % size, 1 + (int)(state >> 25));
        }
    }

    long long total = 0;
    for (int source = 0; source < SOURCES && source < size; source++) total += distances_from(source);
    printf("%lld\n", total);
    return 0;
}
