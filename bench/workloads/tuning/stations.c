// The time that customers wait at service stations over SIZE events, which are kept in a binary heap.
#include "../twin.h"

enum { STATIONS = 200, CUSTOMERS = 500 };

typedef struct { double time; int customer, station; } Event;
typedef struct { double free_at, mean_service; int served; } Station;

static Event heap[CUSTOMERS];
static Station stations[STATIONS];

static void replace_first(Event event) {
    int at = 0;
    while (2 * at + 1 < CUSTOMERS) {
        int child = 2 * at + 1;
        if (child + 1 < CUSTOMERS && heap[child + 1].time < heap[child].time) child++;
        if (event.time <= heap[child].time) break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = event;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int size = atoi(argv[1]);
    Rng rng = rng_for(0);
    for (int i = 0; i < STATIONS; i++) stations[i] = (Station){0.0, 0.5 + uniform_double(&rng), 0};
    for (int i = 0; i < CUSTOMERS; i++) heap[i] = (Event){0.0, i, i % STATIONS};
    double waited = 0.0;
    for (int i = 0; i < size; i++) {
        Event event = heap[0];
        Station *station = &stations[event.station];
        double start = event.time > station->free_at ? event.time : station->free_at;
        waited += start - event.time;
        station->free_at = start + 2.0 * station->mean_service * uniform_double(&rng);
        station->served++;
        replace_first((Event){station->free_at, event.customer, below(&rng, STATIONS)});
    }
    printf("%.17g\n", waited);
    return 0;
}
