#include "tests/fuzz/fuzz.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define DESCRIPTORS "/proc/self/fd/"

void fuzz_fail(const char *file, int line, const char *format, ...)
{
    va_list args;

    fprintf(stderr, "%s:%d: broken promise: ", file, line);
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    abort();
}

void fuzz_require_clean(const char *text)
{
    size_t length = strlen(text);
    char *clean = cs_alloc(length + 1, 1);

    cs_text_clean(clean, length + 1, text, length);
    if (strcmp(clean, text) != 0)
        fuzz_fail(__FILE__, __LINE__, "not safe to print: %s", clean);
    free(clean);
}

struct fuzz_file fuzz_file_open(const uint8_t *data, size_t size)
{
    struct fuzz_file file = {.descriptor = memfd_create("input", MFD_CLOEXEC)};

    FUZZ_REQUIRE(file.descriptor >= 0 && fchmod(file.descriptor, S_IRUSR) == 0);
    FUZZ_REQUIRE(write(file.descriptor, data, size) == (ssize_t)size);
    snprintf(file.path, sizeof(file.path), DESCRIPTORS "%d", file.descriptor);
    return file;
}

/* An input may name any file, such as a device or a pipe. Where fuzz.mk has the linker put this in
 * fopen()'s place, fm's readers, which alone use that mode, find only files in memory. */
FILE *fuzz_fopen(const char *path, const char *mode) __asm__("__wrap_fopen");
FILE *fuzz_fopen(const char *path, const char *mode)
{
    uint64_t number;
    bool is_in_memory = strncmp(path, DESCRIPTORS, strlen(DESCRIPTORS)) == 0 &&
                        cs_parse_number(path + strlen(DESCRIPTORS), &number) &&
                        fcntl((int)number, F_GET_SEALS) >= 0;

    if (is_in_memory || strcmp(mode, "re") != 0)
        return fopen64(path, mode);
    errno = ENOENT;
    return NULL;
}

void fuzz_file_close(struct fuzz_file *file)
{
    close(file->descriptor);
    file->descriptor = -1;
}

char *fuzz_text(const uint8_t *data, size_t size)
{
    char *text = cs_alloc(size + 1, 1);

    fuzz_take(&(struct fuzz_input){data, size}, text, size);
    return text;
}

void fuzz_take(struct fuzz_input *input, void *out, size_t size)
{
    size_t there = CS_MIN(size, input->size);

    memset(out, 0, size);
    if (!there)
        return;
    memcpy(out, input->data, there);
    input->data += there;
    input->size -= there;
}

uint8_t fuzz_take_byte(struct fuzz_input *input)
{
    uint8_t byte;

    fuzz_take(input, &byte, 1);
    return byte;
}

uint16_t fuzz_take_word(struct fuzz_input *input)
{
    unsigned high = fuzz_take_byte(input);

    return (uint16_t)(high << 8 | fuzz_take_byte(input));
}
