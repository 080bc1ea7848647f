/* How two configs differ. */
#include "config/config.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

/* A setting of one of the two configs. */
struct line {
    char *path;
    char *value;
    bool is_default;
    bool is_after;
};

struct lines {
    size_t count, capacity;
    struct line *items;
    bool is_after; /* of those that are being added */
};

static void add_line(void *context, const char *path, const char *value, bool is_default)
{
    struct lines *lines = context;

    *CS_APPEND(lines->items, lines->count, lines->capacity) =
        (struct line){cs_strdup(path), cs_strdup(value), is_default, lines->is_after};
}

static int by_path_and_age(const void *left, const void *right)
{
    const struct line *a = left;
    const struct line *b = right;
    int order = strcmp(a->path, b->path);

    return order ? order : a->is_after - b->is_after;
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
    struct lines lines = {0};

    config_each_of(before, (struct config_choice){.unlike = after->policy}, add_line, &lines);
    lines.is_after = true;
    config_each_of(after, (struct config_choice){.unlike = before->policy}, add_line, &lines);
    qsort(lines.items, lines.count, sizeof(*lines.items), by_path_and_age);

    struct config_diff diff = {.changes = cs_alloc(lines.count + 1, sizeof(*diff.changes))};
    const struct line *end = lines.items + lines.count;
    for (const struct line *line = lines.items; line < end; line++) {
        if (line + 1 < end && strcmp(line[0].path, line[1].path) == 0) {
            note(&diff, line, line + 1);
            line++;
        } else {
            note(&diff, line->is_after ? NULL : line, line->is_after ? line : NULL);
        }
    }
    if (memcmp(&before->secrets, &after->secrets, sizeof(before->secrets)) != 0)
        note(&diff, &(struct line){.path = "keys", .value = "(secret)"},
             &(struct line){.path = "keys", .value = "(another secret)"});
    for (size_t i = 0; i < lines.count; i++) {
        free(lines.items[i].path);
        free(lines.items[i].value);
    }
    free(lines.items);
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

bool config_diff_touches(const struct config_diff *diff, const char *start)
{
    for (size_t i = 0; i < diff->count; i++) {
        if (strncmp(diff->changes[i].path, start, strlen(start)) == 0)
            return true;
    }
    return false;
}

/* The prefix and the LMC change every host's addresses; the others size what is in use. */
bool config_needs_restart(const char *path)
{
    return strcmp(path, "Port") == 0 || strcmp(path, "Subnet/Prefix") == 0 ||
           strcmp(path, "Subnet/Lmc") == 0 || strncmp(path, "Requests/", strlen("Requests/")) == 0;
}
