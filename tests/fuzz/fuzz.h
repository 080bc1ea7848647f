/* tests/fuzz/fuzz.h - what the fuzz targets share. A target is one file, NAME_fuzz.c, which defines
 * LLVMFuzzerTestOneInput() and aborts if a promise is broken. See docs/internals/fuzzing.md. */
#ifndef FM_TESTS_FUZZ_FUZZ_H
#define FM_TESTS_FUZZ_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define FUZZ_REQUIRE(condition) \
    ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, "%s", #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Requires one line of valid UTF-8 that is safe in a terminal. */
void fuzz_require_clean(const char *text);

/* The input as a file in memory, for readers that take a path. */
struct fuzz_file {
    int descriptor;
    char path[32];
};
struct fuzz_file fuzz_file_open(const uint8_t *data, size_t size);
void fuzz_file_close(struct fuzz_file *file);

/* The input as a string, for the caller to free. */
char *fuzz_text(const uint8_t *data, size_t size);

/* The input, taken apart from its front. Past its end it reads as zeros. */
struct fuzz_input {
    const uint8_t *data;
    size_t size;
};
void fuzz_take(struct fuzz_input *input, void *out, size_t size);
uint8_t fuzz_take_byte(struct fuzz_input *input);
uint16_t fuzz_take_word(struct fuzz_input *input);

/* A target whose inputs are not text makes its seeds here, and hands each to 'add'. */
typedef void fuzz_seed_taker(void *context, const void *data, size_t size);
void fuzz_make_seeds(fuzz_seed_taker *add, void *context) __attribute__((weak));

#endif
