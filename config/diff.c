/* How two configs differ. */
#include "config/config.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

struct line {
    char *path;
    char *value;
    bool is_default;
};

struct lines {
    size_t count, capacity;
    struct line *items;
};

static void add_line(void *context, const char *path, const char *value, bool is_default)
{
    struct lines *lines = context;

    *CS_APPEND(lines->items, lines->count, lines->capacity) =
        (struct line){cs_strdup(path), cs_strdup(value), is_default};
}

static int by_path(const void *left, const void *right)
{
    return strcmp(((const struct line *)left)->path, ((const struct line *)right)->path);
}

static struct lines list(const struct config *config)
{
    struct lines lines = {0};

    config_each(config, add_line, &lines);
    qsort(lines.items, lines.count, sizeof(struct line), by_path);
    return lines;
}

static void free_lines(struct lines *lines)
{
    for (size_t i = 0; i < lines->count; i++) {
        free(lines->items[i].path);
        free(lines->items[i].value);
    }
    free(lines->items);
}

/* Either may be NULL. Of an item that comes or goes, the defaults are not worth showing. */
static void note(struct config_diff *diff, const struct line *before, const struct line *after)
{
    const struct line *either = before ? before : after;

    if (before && after ? strcmp(before->value, after->value) == 0 : either->is_default)
        return;
    diff->changes[diff->count++] = (struct config_change){
        .path = cs_strdup(either->path),
        .before = before ? cs_strdup(before->value) : NULL,
        .after = after ? cs_strdup(after->value) : NULL,
    };
}

struct config_diff config_compare(const struct config *before, const struct config *after)
{
    struct lines old = list(before);
    struct lines new = list(after);
    struct config_diff diff = {.changes =
                                   cs_alloc(old.count + new.count + 1, sizeof(*diff.changes))};
    size_t i = 0;
    size_t j = 0;

    while (i < old.count && j < new.count) {
        int order = by_path(&old.items[i], &new.items[j]);

        note(&diff, order <= 0 ? &old.items[i] : NULL, order >= 0 ? &new.items[j] : NULL);
        i += order <= 0;
        j += order >= 0;
    }
    for (; i < old.count; i++)
        note(&diff, &old.items[i], NULL);
    for (; j < new.count; j++)
        note(&diff, NULL, &new.items[j]);
    if (memcmp(&before->secrets, &after->secrets, sizeof(before->secrets)) != 0)
        note(&diff, &(struct line){.path = "keys", .value = "(secret)"},
             &(struct line){.path = "keys", .value = "(another secret)"});
    free_lines(&old);
    free_lines(&new);
    return diff;
}

void config_diff_free(struct config_diff *diff)
{
    for (size_t i = 0; i < diff->count; i++) {
        free(diff->changes[i].path);
        free(diff->changes[i].before);
        free(diff->changes[i].after);
    }
    free(diff->changes);
    *diff = (struct config_diff){0};
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool config_diff_touches(const struct config_diff *diff, const char *start)
{
    for (size_t i = 0; i < diff->count; i++) {
        if (starts_with(diff->changes[i].path, start))
            return true;
    }
    return false;
}

/* The prefix and the LMC change every host's addresses; the others size what is in use. */
bool config_needs_restart(const char *path)
{
    return strcmp(path, "Port") == 0 || strcmp(path, "Subnet/Prefix") == 0 ||
           strcmp(path, "Subnet/Lmc") == 0 || starts_with(path, "Requests/");
}
