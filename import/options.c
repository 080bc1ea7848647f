/* Another manager's named settings. */
#include "import/private.h"

#include "cs/alloc.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_OPTIONS = 2048
};

void import_options_release(struct import_options *options)
{
    for (size_t i = 0; i < options->count; i++) {
        free(options->items[i].name);
        free(options->items[i].value);
    }
    free(options->items);
}

/* What follows the name in its set's word: "=0 ...", or " ..." if there is no default. */
static const char *find_defaults(const struct import_option_set **set, const char *name)
{
    for (; (*set)->defaults; (*set)++) {
        for (const char *word = (*set)->defaults; *word; word += strspn(word, " ")) {
            size_t length = strcspn(word, "= ");
            bool is_prefix = word[length - 1] == '*';

            if (strncasecmp(word, name, length - is_prefix) == 0 && (is_prefix || !name[length]))
                return word + length;
            word += strcspn(word, " ");
        }
    }
    *set = NULL;
    return NULL;
}

bool import_is_option(const struct import_option_set *sets, const char *name)
{
    return find_defaults(&sets, name) != NULL;
}

static bool mean_the_same(const char *usual, const char *value)
{
    uint64_t a;
    uint64_t b;

    if (import_parse_number(usual, &a) && import_parse_number(value, &b))
        return a == b;
    return strcmp(usual, "*") == 0 || strcasecmp(usual, value) == 0;
}

static bool is_default(const char *defaults, const char *value)
{
    if (!defaults || *defaults != '=')
        return false;

    char *choices = cs_format("%.*s", (int)strcspn(defaults + 1, " "), defaults + 1);
    bool found = false;
    for (char *rest = choices, *choice; (choice = strsep(&rest, "|"));)
        found |= mean_the_same(choice, value);
    free(choices);
    return found;
}

struct import_option *import_find_option(const struct import_options *options, const char *name)
{
    for (size_t i = 0; name && i < options->count; i++) {
        if (strcasecmp(options->items[i].name, name) == 0)
            return &options->items[i];
    }
    return NULL;
}

bool import_add_option(struct import_options *options, const char *name, const char *value,
                       struct import_place place, struct cs_error *error)
{
    struct import_option *option = import_find_option(options, name);
    const struct import_option_set *set = options->sets;
    const char *defaults = find_defaults(&set, name);

    if (!defaults && options->more_sets) {
        set = options->more_sets;
        defaults = find_defaults(&set, name);
    }

    /* An option that fm lacks, and that is set to nothing, asks for nothing. */
    bool changed = set ? !is_default(defaults, value) : strcmp(value, IMPORT_NO_VALUE) != 0;
    if (!option && options->count == MOST_OPTIONS)
        return import_refuse(error, place, "there are more than %d settings", MOST_OPTIONS);
    if (!option) {
        option = CS_APPEND(options->items, options->count, options->capacity);
    } else if (option->changed && !mean_the_same(option->value, value)) {
        import_note_option(options, IMPORT_DROPPED, option, "%s:%ld overrides it", place.file,
                           place.line);
    }
    free(option->name);
    free(option->value);
    *option = (struct import_option){cs_strdup(name), cs_strdup(value), place, set, changed, false};
    return true;
}

void import_add_defaults(struct import_options *options, const struct import_option_set *sets)
{
    for (size_t i = 0; i < options->count; i++) {
        struct import_option *option = &options->items[i];
        const struct import_option_set *set = sets;

        option->changed &= !is_default(find_defaults(&set, option->name), option->value);
    }
}

struct import_option *import_take(struct import_options *options, const char *name)
{
    struct import_option *option = import_find_option(options, name);

    if (!option || !option->changed)
        return NULL;
    option->taken = true;
    return option;
}

struct import_option *import_take_number(struct import_options *options, const char *name,
                                         uint64_t most, uint64_t *number)
{
    struct import_option *option = import_take(options, name);
    uint64_t value;

    if (!option)
        return NULL;
    if (!import_parse_number(option->value, &value) || value > most) {
        import_note_option(options, IMPORT_DROPPED, option, "it is not a number from 0 to %" PRIu64,
                           most);
        return NULL;
    }
    *number = value;
    return option;
}

void import_note_option(const struct import_options *options, enum import_verdict verdict,
                        const struct import_option *option, const char *format, ...)
{
    char *setting = cs_format("%s%s%s", option->name, *option->value ? " " : "", option->value);
    struct cs_error reason;
    va_list args;

    va_start(args, format);
    vsnprintf(reason.message, sizeof(reason.message), format, args);
    va_end(args);
    import_note(options->draft, verdict, option->place, setting, "%s", reason.message);
    free(setting);
}

void import_carry(struct import_options *options, const struct import_option *option,
                  const char *path, const char *format, ...)
{
    struct cs_error error;
    char *value;
    va_list args;

    va_start(args, format);
    if (vasprintf(&value, format, args) < 0)
        abort();
    va_end(args);
    if (!config_set(&options->draft->settings, path, value, &error))
        import_note_option(options, IMPORT_DROPPED, option, "as %s, %s", path, error.message);
    free(value);
}

void import_carry_equivalents(struct import_options *options,
                              const struct import_equivalent *equivalents)
{
    for (; equivalents->name; equivalents++) {
        uint64_t number;
        const struct import_option *option =
            import_take_number(options, equivalents->name, UINT32_MAX, &number);

        if (option)
            import_carry(options, option, equivalents->path, "%" PRIu64 "%s", number,
                         equivalents->unit);
    }
}

static void set_pending(struct import_draft *draft, const char *path, const char *value)
{
    struct cs_error error;

    if (!config_set(&draft->pending, path, value, &error))
        abort();
}

static bool carry_key(struct import_options *options, const char *name, const char *ours)
{
    const struct import_option *option = import_take(options, name);

    if (!option)
        return false;
    set_pending(options->draft, "Security/KeyFile", IMPORT_KEY_FILE);
    import_note_option(options, IMPORT_TO_DO, option,
                       "put the line \"%s = VALUE\" into " IMPORT_KEY_FILE
                       ", with mode 0600, and take <Security> out of its comment",
                       ours);
    return true;
}

void import_carry_keys(struct import_options *options, const struct import_key_names *names)
{
    uint64_t protection = names->usual_protection;
    uint64_t lease = 0;
    char text[CONFIG_TEXT_SIZE];

    carry_key(options, names->sm_key, "sm_key");
    carry_key(options, names->sa_key, "sa_key");
    if (!carry_key(options, names->m_key, "m_key"))
        return;
    set_pending(options->draft, "Security/MKey", "shared");
    import_take_number(options, names->protection, 3, &protection);
    snprintf(text, sizeof(text), "%" PRIu64, protection);
    set_pending(options->draft, "Security/MKeyProtection", text);

    const struct import_option *option =
        import_take_number(options, names->lease, UINT16_MAX, &lease);
    struct cs_error error;
    snprintf(text, sizeof(text), "%" PRIu64 "s", lease);
    if (!config_set(&options->draft->pending, "Security/MKeyLease", text, &error) && option)
        import_note_option(options, IMPORT_DROPPED, option, "%s", error.message);
}

void import_note_the_rest(struct import_options *options)
{
    for (size_t i = 0; i < options->count; i++) {
        const struct import_option *option = &options->items[i];

        if (!option->changed || option->taken)
            continue;
        if (option->set && option->set->reason)
            import_note_option(options, IMPORT_DROPPED, option, "%s", option->set->reason);
        else
            import_note_option(options, IMPORT_UNKNOWN, option,
                               "fm has no such setting, and does not know its default");
    }
}
