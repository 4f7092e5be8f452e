// The least that a NATS client can do, so that a request's time is not the client's.
//   requests PORT                       answers every request on `echo` with its own bytes
//   requests PORT SUBJECT BODY COUNT    sends requests one by one, and prints the median seconds and the last reply

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static FILE *in, *out;
static char line[512], body[4096], reply_to[256];

static void receive(void) {
    while (fgets(line, sizeof line, in)) {
        if (strncmp(line, "PING", 4) == 0) {
            fputs("PONG\r\n", out);
            fflush(out);
        } else if (strncmp(line, "MSG", 3) == 0) {
            size_t length = strtoul(strrchr(line, ' '), NULL, 10);
            sscanf(line, "MSG %*s %*s %255s", reply_to);
            if (length + 2 > sizeof body || fread(body, length + 2, 1, in) != 1) break;
            body[length] = 0;
            return;
        }
    }
    exit(1);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int count, char **words) {
    struct sockaddr_in server = {AF_INET, htons(atoi(words[1])), {htonl(INADDR_LOOPBACK)}};
    int link = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    setsockopt(link, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (connect(link, (struct sockaddr *)&server, sizeof server) != 0) return 1;
    in = fdopen(link, "r");
    out = fdopen(link, "w");
    fprintf(out, "CONNECT {\"verbose\":false}\r\nSUB %s 1\r\nPING\r\n", count == 2 ? "echo" : "answer");
    fflush(out);
    while (fgets(line, sizeof line, in) && strncmp(line, "PONG", 4) != 0) {}
    if (count == 2) fputs("ready\n", stderr);
    while (count == 2) {
        receive();
        fprintf(out, "PUB %s %zu\r\n%s\r\n", reply_to, strlen(body), body);
        fflush(out);
    }
    int requests = atoi(words[4]);
    double *times = calloc(requests, sizeof *times);
    for (int i = 0; i < requests; i++) {
        double start = now();
        fprintf(out, "PUB %s answer %zu\r\n%s\r\n", words[2], strlen(words[3]), words[3]);
        fflush(out);
        receive();
        times[i] = now() - start;
    }
    qsort(times, requests, sizeof *times, ascending);
    printf("%.9f %s\n", times[requests / 2], body);
}
