/* Counts the primes below a limit:  primes samples/primes.cmm 10000000 */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cmm.h"

static void check(cmm_error *error) {
    if (error) {
        int status = cmm_error_status(error);
        fprintf(stderr, "%s\n", cmm_error_message(error));
        cmm_error_free(error);
        exit(status);
    }
}

static int show_progress(void *stream, uint64_t finished, uint64_t microtasks) {
    fprintf(stream, "%" PRIu64 " of %" PRIu64 "\r", finished, microtasks);
    return 0;
}

int main(int count, char **words) {
    if (count != 3) {
        fputs("usage: primes PROGRAM LIMIT\n", stderr);
        return 2;
    }
    char range[64];
    snprintf(range, sizeof range, "0..%s", words[2]);

    cmm_program *program;
    cmm_job *job;
    cmm_output *output;
    int64_t primes;
    check(cmm_load(words[1], &program));
    check(cmm_job_new(program, &job));
    check(cmm_job_option(job, "range", range));
    check(cmm_job_option(job, "reduce", "count"));
    check(cmm_job_run(job, show_progress, stderr, &output));
    check(cmm_output_read(output, CMM_LONG, &primes, 1));
    printf("%" PRId64 "\n", primes);

    cmm_output_free(output);
    cmm_job_free(job);
    cmm_program_free(program);
    return 0;
}
