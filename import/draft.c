/* The config that an import puts together, and its notes. */
#include "import/private.h"

#include "config/document.h"
#include "cs/alloc.h"
#include "cs/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_STEM = 50, /* leaves room for a number */
    LONGEST_SETTING = 100,
    NAME_FIELD = 0,
};

static void add_text(struct import_words *words, const char *text, size_t length)
{
    words->text = cs_grow(words->text, &words->capacity, words->length + length + 1, 1);
    memcpy(words->text + words->length, text, length);
    words->length += length;
}

void import_add_word(struct import_words *words, const char *word)
{
    add_text(words, word, strlen(word));
    add_text(words, "\n", 1);
}

static uint64_t key_of_name(enum policy_item_kind kind, const char *name)
{
    return cs_hash(name, strlen(name)) + kind;
}

struct import_draft import_draft_start(void)
{
    const struct policy *built_in = policy_built_in();
    struct import_draft draft = {.settings = config_defaults(), .pending = config_defaults()};

    for (enum policy_item_kind kind = 0; kind < POLICY_ITEM_KINDS; kind++) {
        for (size_t i = 0; i < policy_item_count(built_in, kind); i++)
            cs_map_put(&draft.names, key_of_name(kind, policy_item_at(built_in, kind, i)->name), 1);
    }
    return draft;
}

void import_item_release(struct import_item *item)
{
    for (size_t i = 0; i < CONFIG_MOST_FIELDS; i++)
        free(item->fields[i].text);
    *item = (struct import_item){.kind = item->kind};
}

void import_draft_release(struct import_draft *draft)
{
    config_release(&draft->settings);
    config_release(&draft->pending);
    for (size_t i = 0; i < draft->item_count; i++)
        import_item_release(&draft->items[i]);
    free(draft->items);
    import_result_release(&(struct import_result){NULL, draft->notes, draft->note_count});
    cs_map_clear(&draft->names);
    cs_map_clear(&draft->groups_by_content);
}

static bool may_be_secret(const char *name)
{
    static const char *const signs[] = {"key",    "seed",  "passw",
                                        "secret", "token", "plugin_options"};

    for (size_t i = 0; i < CS_COUNT(signs); i++) {
        if (strcasestr(name, signs[i]))
            return true;
    }
    return false;
}

/* Whichever reader it comes from, a setting loses its value if its name tells of a secret. */
static char *copy_setting(const char *setting)
{
    char *name = cs_format("%.*s", (int)strcspn(setting, IMPORT_SPACES "="), setting);
    char *copy = cs_text_clean_copy(may_be_secret(name) ? name : setting, LONGEST_SETTING);

    free(name);
    return copy;
}

void import_note(struct import_draft *draft, enum import_verdict verdict, struct import_place place,
                 const char *setting, const char *format, ...)
{
    struct cs_error reason;
    va_list args;

    if (draft->note_count == IMPORT_MOST_NOTES)
        return;
    va_start(args, format);
    vsnprintf(reason.message, sizeof(reason.message), format, args);
    va_end(args);
    *CS_APPEND(draft->notes, draft->note_count, draft->note_capacity) =
        (struct import_note){verdict, cs_text_clean_copy(place.file, SIZE_MAX), place.line,
                             copy_setting(setting), cs_text_clean_copy(reason.message, SIZE_MAX)};
}

void import_note_stray_line(struct import_draft *draft, struct import_place place)
{
    import_note(draft, IMPORT_DROPPED, place, "this line", "it is no setting");
}

static size_t find_field(enum policy_item_kind kind, const char *name)
{
    const struct config_item_form *form = &config_item_forms[kind];

    for (size_t i = 0; i < form->field_count; i++) {
        if (strcmp(form->fields[i].name, name) == 0)
            return i;
    }
    abort();
}

/* Rewrites a value as fm prints it; a default as "". */
static bool normalise(enum policy_item_kind kind, const struct config_setting *field,
                      char word[CONFIG_LONGEST_NAME + 1])
{
    struct policy_item item = {0};
    void *value = (char *)&item + field->offset;
    struct cs_error error;

    if (config_is_list(field->kind))
        return *word && config_normalise_word(field, word, &error);
    if (!config_parse_value(field->kind, field->range, word, value, &error))
        return false;
    config_print_value(field->kind, value, word);
    if (config_field_is_default(&item, kind, field))
        *word = '\0';
    return true;
}

bool import_put(struct import_item *item, const char *field, const char *format, ...)
{
    size_t index = find_field(item->kind, field);
    char raw[CONFIG_LONGEST_NAME + 1];
    char word[sizeof(raw)];
    va_list args;

    va_start(args, format);
    int length = vsnprintf(raw, sizeof(raw), format, args);
    va_end(args);
    cs_text_clean(word, sizeof(word), raw, sizeof(raw));
    if (length > CONFIG_LONGEST_NAME ||
        !normalise(item->kind, &config_item_forms[item->kind].fields[index], word))
        return false;
    if (*word)
        import_add_word(&item->fields[index], word);
    return true;
}

void import_put_all(struct import_item *item, const char *field, const struct import_words *words)
{
    if (words->length)
        add_text(&item->fields[find_field(item->kind, field)], words->text, words->length);
}

void import_copy_field(struct import_item *to, const struct import_item *from, const char *field)
{
    import_put_all(to, field, &from->fields[find_field(from->kind, field)]);
}

bool import_item_has_only(const struct import_item *item, const char *field)
{
    for (size_t i = 0; i < CONFIG_MOST_FIELDS; i++) {
        if (item->fields[i].length && (!field || i != find_field(item->kind, field)))
            return false;
    }
    return true;
}

const char *import_item_words(const struct import_item *item, const char *field)
{
    const char *text = item->fields[find_field(item->kind, field)].text;

    return text ? text : "";
}

struct import_item import_item_copy(const struct import_item *item)
{
    struct import_item copy = {.kind = item->kind};

    for (size_t i = 0; i < CONFIG_MOST_FIELDS; i++) {
        if (item->fields[i].length)
            add_text(&copy.fields[i], item->fields[i].text, item->fields[i].length);
    }
    return copy;
}

/* The map holds, for each name that is taken, the last number that was put after it. */
static char *choose_name(struct import_draft *draft, enum policy_item_kind kind, const char *wish)
{
    char *stem = cs_text_clean_copy(*wish ? wish : "unnamed", LONGEST_STEM);

    for (char *at = stem; *at; at++)
        *at = isalnum((unsigned char)*at) || strchr("_.", *at) ? (char)tolower(*at) : '-';

    char *name = cs_strdup(stem);
    while (cs_map_get(&draft->names, key_of_name(kind, name)) != CS_MAP_NONE) {
        uint32_t number = cs_map_get(&draft->names, key_of_name(kind, stem)) + 1;

        cs_map_put(&draft->names, key_of_name(kind, stem), number);
        free(name);
        name = cs_format("%s-%u", stem, number);
    }
    cs_map_put(&draft->names, key_of_name(kind, name), 1);
    free(stem);
    return name;
}

static const char *append(struct import_draft *draft, struct import_item *item, char *name)
{
    item->fields[NAME_FIELD] = (struct import_words){name, strlen(name), strlen(name) + 1};
    *CS_APPEND(draft->items, draft->item_count, draft->item_capacity) = *item;
    *item = (struct import_item){.kind = item->kind};
    return name;
}

static uint64_t key_of_content(const struct import_item *item)
{
    uint64_t hashes[CONFIG_MOST_FIELDS];

    for (size_t i = 0; i < CONFIG_MOST_FIELDS; i++)
        hashes[i] = cs_hash(item->fields[i].text, item->fields[i].length);
    return cs_hash(hashes, sizeof(hashes));
}

static bool have_same_content(const struct import_item *a, const struct import_item *b)
{
    for (size_t i = NAME_FIELD + 1; i < CONFIG_MOST_FIELDS; i++) {
        if (a->fields[i].length != b->fields[i].length ||
            (a->fields[i].length && strcmp(a->fields[i].text, b->fields[i].text) != 0))
            return false;
    }
    return true;
}

/* NULL unless the group is one that is built in, and nothing more. */
static const char *find_built_in(const struct import_item *group)
{
    if (group->kind != POLICY_GROUP || !import_item_has_only(group, "Include"))
        return NULL;

    const char *included = import_item_words(group, "Include");
    for (size_t i = 0; i < policy_group_count(policy_built_in()); i++) {
        const char *name = policy_group_at(policy_built_in(), i)->name;

        if (strncmp(included, name, strlen(name)) == 0 &&
            strcmp(included + strlen(name), "\n") == 0)
            return name;
    }
    return NULL;
}

const char *import_add(struct import_draft *draft, struct import_item *item, const char *wish)
{
    const char *built_in = find_built_in(item);

    if (built_in) {
        import_item_release(item);
        return built_in;
    }
    if (item->kind == POLICY_GROUP)
        cs_map_put(&draft->groups_by_content, key_of_content(item), (uint32_t)draft->item_count);
    return append(draft, item, choose_name(draft, item->kind, wish));
}

const char *import_reuse_group(struct import_draft *draft, struct import_item *group,
                               const char *wish)
{
    uint32_t index = cs_map_get(&draft->groups_by_content, key_of_content(group));

    if (index == CS_MAP_NONE || !have_same_content(group, &draft->items[index]))
        return import_add(draft, group, wish);
    import_item_release(group);
    return draft->items[index].fields[NAME_FIELD].text;
}

void import_add_default(struct import_draft *draft, struct import_item *item)
{
    append(draft, item, cs_strdup(POLICY_DEFAULT_NAME));
}

/* The draft as XML, laid out as a person would write it. */

enum {
    WIDTH = 100,
    INDENT = 2,
    ITEM_DEPTH = 3, /* of the elements in <Config><Groups><Group> */
};

struct printer {
    struct config_writer writer;
    char section[CONFIG_TEXT_SIZE]; /* that is open; "" for none */
};

/* 'words' has single spaces between them. A long list is broken into lines. */
static void print_list(const struct printer *printer, int depth, const char *name,
                       const char *words)
{
    size_t room = (size_t)(WIDTH - INDENT * (depth + 1));
    char *lines = NULL;
    size_t size;

    if (strnlen(words, room) + 2 * strlen(name) + strlen("<></>") <= room) {
        config_writer_put(&printer->writer, name, words);
        return;
    }

    FILE *out = cs_stream_open(&lines, &size);
    while (*words) {
        size_t length = strcspn(words, " ");

        while (words[length] && length + 1 + strcspn(words + length + 1, " ") <= room)
            length += 1 + strcspn(words + length + 1, " ");
        fprintf(out, "\n%*s%.*s", INDENT * (depth + 1), "", (int)length, words);
        words += length + (words[length] != '\0');
    }
    fprintf(out, "\n%*s", INDENT * depth, "");
    cs_stream_close(out);
    config_writer_put(&printer->writer, name, lines);
    free(lines);
}

static void enter_section(struct printer *printer, const char *name, size_t length)
{
    if (strlen(printer->section) == length && strncmp(printer->section, name, length) == 0)
        return;
    if (*printer->section)
        config_writer_close(&printer->writer);
    snprintf(printer->section, sizeof(printer->section), "%.*s", (int)length, name);
    if (length)
        config_writer_open(&printer->writer, printer->section);
}

static void print_setting(void *context, const char *path, const char *value, bool is_default)
{
    struct printer *printer = context;
    const char *slash = strchr(path, '/');
    const char *name = slash ? slash + 1 : path;

    if (is_default)
        return;
    enter_section(printer, path, slash ? (size_t)(slash - path) : 0);
    /* A file's name must stay on one line. */
    if (strpbrk(value, "/\""))
        config_writer_put(&printer->writer, name, value);
    else
        print_list(printer, slash ? 2 : 1, name, value);
}

static struct printer start_with(const struct config *settings)
{
    struct printer printer = {.writer = config_writer_start(true)};

    config_writer_open(&printer.writer, "Config");
    config_each(settings, print_setting, &printer);
    enter_section(&printer, "", 0);
    return printer;
}

static void print_field(const struct printer *printer, const struct config_setting *field,
                        const char *words)
{
    char *copy = cs_strdup(words);
    char *line = copy;

    for (char *end = copy; (end = strchr(end, '\n')); line = ++end) {
        *end = '\0';
        if (field->kind == CONFIG_PATTERNS)
            config_writer_put(&printer->writer, field->name, line);
        *end = end[1] ? ' ' : '\0';
    }
    if (field->kind != CONFIG_PATTERNS)
        print_list(printer, ITEM_DEPTH, field->name, copy);
    free(copy);
}

static void print_item(struct printer *printer, const struct import_item *item)
{
    const struct config_item_form *form = &config_item_forms[item->kind];

    enter_section(printer, form->section, strlen(form->section));
    config_writer_open(&printer->writer, form->element);
    for (size_t i = 0; i < form->field_count; i++) {
        if (item->fields[i].length)
            print_field(printer, &form->fields[i], item->fields[i].text);
    }
    config_writer_close(&printer->writer);
}

/* The comment holds the inside of a <Config> of their own. XML forbids "--" in a comment. */
static void print_pending(const struct printer *printer, const struct config *pending)
{
    struct printer apart = start_with(pending);
    char *xml = config_writer_finish(&apart.writer);
    char *end = strstr(xml, "</Config>");
    char *rest = strchr(xml, '\n');

    if (end) {
        *end = '\0';
        xmlTextWriterStartComment(printer->writer.xml);
        xmlTextWriterWriteRaw(
            printer->writer.xml,
            BAD_CAST " Take these out of the comment once the files that they name are there.");
        for (char *dashes; (dashes = strstr(rest, "--")); rest = dashes + 2)
            xmlTextWriterWriteFormatRaw(printer->writer.xml, "%.*s-&#45;", (int)(dashes - rest),
                                        rest);
        xmlTextWriterWriteFormatRaw(printer->writer.xml, "%s%*s", rest, INDENT, "");
        xmlTextWriterEndComment(printer->writer.xml);
    }
    free(xml);
}

char *import_draft_print(const struct import_draft *draft)
{
    struct printer printer = start_with(&draft->settings);

    print_pending(&printer, &draft->pending);
    for (enum policy_item_kind kind = 0; kind < POLICY_ITEM_KINDS; kind++) {
        for (size_t i = 0; i < draft->item_count; i++) {
            if (draft->items[i].kind == kind)
                print_item(&printer, &draft->items[i]);
        }
    }
    enter_section(&printer, "", 0);
    return config_writer_finish(&printer.writer);
}
