/* The importers. A form feed separates the input's files. */
#include "config/config.h"
#include "import/import.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

enum {
    MOST_FILES = 4
};

static const char *const names[MOST_FILES] = {"absent/a", "absent/b", "absent/c", "absent/d"};

static void check_result(const struct import_result *result)
{
    struct config config;
    struct config_errors errors;

    FUZZ_REQUIRE(config_parse(result->xml, strlen(result->xml), "fm.xml", &config, &errors));
    config_release(&config);
    for (size_t i = 0; i < result->note_count; i++) {
        const struct import_note *note = &result->notes[i];

        fuzz_require_clean(note->setting);
        fuzz_require_clean(note->reason);
        FUZZ_REQUIRE(*note->reason && strncmp(note->setting, "m_key ", strlen("m_key ")) != 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct import_file files[MOST_FILES];
    struct import_result result;
    struct cs_error error;
    size_t count = 0;

    for (size_t at = 0; at < size && count < MOST_FILES; count++) {
        const uint8_t *end = memchr(data + at, '\f', size - at);
        size_t length = end ? (size_t)(end - data) - at : size - at;

        files[count] = (struct import_file){names[count], (const char *)data + at, length, NULL};
        at += length + 1;
    }
    if (!count)
        return 0;
    if (import_files(files, count, NULL, &result, &error)) {
        check_result(&result);
        import_result_release(&result);
        return 0;
    }
    fuzz_require_clean(error.message);
    /* Inputs are too small to reach fm's limits, so an importer has let something through. */
    if (strstr(error.message, "fm would refuse") == error.message)
        fuzz_fail(__FILE__, __LINE__, "%s", error.message);
    return 0;
}
