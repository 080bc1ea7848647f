#include "config/names.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <ctype.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS " \t\r\n,"

/* Each block holds a reference to the one before it, and each config one to its latest. */
struct config_memory {
    atomic_uint references;
    struct config_memory *next;
    void *object;
    void (*destroy)(void *object);
    max_align_t room[];
};

void *config_alloc(struct config *config, size_t count, size_t size)
{
    struct config_memory *block = cs_alloc(1, sizeof(*block) + count * size);

    block->references = 1;
    block->next = config->memory;
    config->memory = block;
    return block->room;
}

void config_keep(struct config *config, void *object, void (*destroy)(void *object))
{
    config_alloc(config, 0, 0);
    config->memory->object = object;
    config->memory->destroy = destroy;
}

const char *config_keep_text(struct config *config, const char *text, size_t length)
{
    char *kept = config_alloc(config, length + 1, 1);

    cs_text_clean(kept, length + 1, text, length);
    return kept;
}

struct config config_share(const struct config *config)
{
    if (config->memory)
        config->memory->references++;
    return *config;
}

void config_release(struct config *config)
{
    while (config->memory && --config->memory->references == 0) {
        struct config_memory *block = config->memory;

        config->memory = block->next;
        if (block->destroy)
            block->destroy(block->object);
        free(block);
    }
    *config = config_defaults();
}

struct word {
    const char *start;
    size_t length;
    bool unclosed;
};

/* Moves 'text' past the next word. False at the end. */
static bool next_word(const char **text, struct word *word)
{
    const char *at = *text + strspn(*text, SEPARATORS);
    bool quoted = *at == '"' || *at == '\'';
    const char ends[] = {*at, '\n', '\0'};

    word->start = at + quoted;
    word->length = strcspn(word->start, quoted ? ends : SEPARATORS);
    word->unclosed = quoted && word->start[word->length] != *at;
    *text = word->start + word->length + (quoted && !word->unclosed);
    return *at != '\0';
}

bool config_parse_names(struct config *config, const char *text, struct config_names *names,
                        struct cs_error *error)
{
    struct word word;
    size_t count = 0;

    for (const char *rest = text; next_word(&rest, &word); count++) {
        int shown = (int)CS_MIN(word.length, CONFIG_TEXT_SIZE);

        if (word.unclosed)
            return cs_fail(error, "the quote before \"%.*s\" is not closed", shown, word.start);
        if (!word.length || word.length > CONFIG_LONGEST_NAME)
            return cs_fail(error, "\"%.*s\" is not a name of 1 to %d bytes", shown, word.start,
                           CONFIG_LONGEST_NAME);
        if (count == CONFIG_MOST_NAMES)
            return cs_fail(error, "a list may have at most %d names", CONFIG_MOST_NAMES);
    }
    if (!count)
        return cs_fail(error, "the list is empty");

    const char **items = config_alloc(config, count, sizeof(*items));
    for (size_t i = 0; next_word(&text, &word); i++)
        items[i] = config_keep_text(config, word.start, word.length);
    *names = (struct config_names){.count = count, .items = items};
    return true;
}

char *config_close_up(char *text, char sign)
{
    char *to = text;

    for (const char *from = text; *from;) {
        *to++ = *from++;
        if (to[-1] != sign)
            continue;
        for (to--; to > text && isblank((unsigned char)to[-1]);)
            to--;
        *to++ = sign;
        from += strspn(from, " \t");
    }
    *to = '\0';
    return text;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

size_t config_sort_words(const char **words, size_t count)
{
    size_t kept = 0;

    if (count)
        qsort((void *)words, count, sizeof(*words), by_text);
    for (size_t i = 0; i < count; i++) {
        if (!kept || strcmp(words[kept - 1], words[i]) != 0)
            words[kept++] = words[i];
    }
    return kept;
}

char *config_print_names(const struct config_names *names)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        abort();
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        const char *quote = strchr(name, '"') ? "'" : "\"";

        if (!strpbrk(name, SEPARATORS) && *name != '"' && *name != '\'')
            quote = "";
        fprintf(out, "%s%s%s%s", i ? " " : "", quote, name, quote);
    }
    if (fclose(out))
        abort();
    return text;
}
