/* Runs a fuzz target's seeds without libFuzzer, so that the test suite keeps the target working.
 * Usage: NAME_replay DIRECTORY FILE...   The seeds that the target makes go into DIRECTORY. */
#include "cs/alloc.h"
#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    LARGEST_INPUT = 1 << 20
};

struct replay {
    const char *directory;
    unsigned count;
};

/* An exact copy lets the sanitizers see a read past the end. */
static void run(struct replay *replay, const void *data, size_t size)
{
    uint8_t *exact = cs_copy(data, size, 1);

    LLVMFuzzerTestOneInput(exact, size);
    free(exact);
    replay->count++;
}

static void save_and_run(void *context, const void *data, size_t size)
{
    struct replay *replay = context;
    char *path = cs_format("%s/seed-%u", replay->directory, replay->count);
    FILE *file = fopen(path, "we");

    FUZZ_REQUIRE(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
    free(path);
    run(replay, data, size);
}

static void run_file(struct replay *replay, const char *path)
{
    FILE *file = fopen(path, "rb");
    uint8_t *data = cs_alloc(LARGEST_INPUT, 1);

    FUZZ_REQUIRE(file);
    run(replay, data, fread(data, 1, LARGEST_INPUT, file));
    fclose(file);
    free(data);
}

int main(int argc, char **argv)
{
    FUZZ_REQUIRE(argc >= 2);

    struct replay replay = {.directory = argv[1]};
    if (fuzz_make_seeds)
        fuzz_make_seeds(save_and_run, &replay);
    for (int i = 2; i < argc; i++)
        run_file(&replay, argv[i]);
    FUZZ_REQUIRE(replay.count > 0);
    printf("%u seeds passed\n", replay.count);
    return 0;
}
