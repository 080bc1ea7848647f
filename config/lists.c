#include "config/lists.h"

#include "config/lids.h"
#include "config/names.h"
#include "cs/alloc.h"
#include "cs/text.h"
#include "fabric/names.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORD_SIZE = CONFIG_LONGEST_NAME + 1
};

static bool to_fixed_lid(char word[WORD_SIZE], struct cs_error *error)
{
    uint64_t guid;
    uint64_t lid;

    if (!config_parse_fixed_lid(word, &guid, &lid, error))
        return false;
    snprintf(word, WORD_SIZE, FABRIC_GUID "=%" PRIu64, guid, lid);
    return true;
}

/* A name keeps its case, which tells two nodes apart if nothing else does. */
static bool to_node(char word[WORD_SIZE], struct cs_error *error)
{
    uint64_t guid;

    (void)error;
    if (cs_parse_guid(word, &guid) && guid > FABRIC_MAX_UNICAST_LID && strpbrk(word, "xX:"))
        snprintf(word, WORD_SIZE, FABRIC_GUID, guid);
    return true;
}

static bool to_manager(char word[WORD_SIZE], struct cs_error *error)
{
    uint64_t guid;

    if (!cs_parse_guid(word, &guid) && !cs_parse_number(word, &guid))
        return cs_fail(error, "\"%.64s\" is not a port GUID; a name could be forged", word);
    if (!config_parse_guid(word, &guid, error))
        return false;
    snprintf(word, WORD_SIZE, FABRIC_GUID, guid);
    return true;
}

static bool to_dns_name(char word[WORD_SIZE], struct cs_error *error)
{
    (void)error;
    for (; *word; word++)
        *word = (char)tolower((unsigned char)*word);
    return true;
}

static const struct list_form {
    size_t setting; /* where it lies in the config */
    bool (*normalise)(char word[WORD_SIZE], struct cs_error *error);
    bool keeps_order;
    bool has_pairs;
} forms[] = {
    {offsetof(struct config, fixed_lids), to_fixed_lid, .has_pairs = true},
    {offsetof(struct config, roots), to_node, .keeps_order = false},
    {offsetof(struct config, host_order), to_node, .keeps_order = true},
    {offsetof(struct config, allowed_managers), to_manager, .keeps_order = false},
    {offsetof(struct config, http_names), to_dns_name, .keeps_order = false},
};

static const struct list_form *form_of(const struct config_setting *setting)
{
    for (size_t i = 0; i < CS_COUNT(forms); i++) {
        if (forms[i].setting == setting->offset)
            return &forms[i];
    }
    abort();
}

static bool keep(struct config *config, const struct list_form *form,
                 const struct config_names *typed, struct config_names *names,
                 struct cs_error *error)
{
    const char **words = (const char **)config_alloc(config, typed->count, sizeof(*words));

    for (size_t i = 0; i < typed->count; i++) {
        char word[WORD_SIZE];

        snprintf(word, sizeof(word), "%s", typed->items[i]);
        if (!form->normalise(word, error))
            return false;
        words[i] = config_keep_text(config, word, strlen(word));
    }
    names->items = words;
    names->count = form->keeps_order ? typed->count : config_sort_words(words, typed->count);
    return true;
}

bool config_parse_list(struct config *config, const struct config_setting *setting,
                       const char *text, struct config_names *names, struct cs_error *error)
{
    const struct list_form *form = form_of(setting);
    struct config scratch = {0};
    struct config_names typed;
    char *copy = cs_strdup(text);

    if (form->has_pairs)
        config_close_up(copy, '=');

    bool good = config_parse_names(&scratch, copy, &typed, error) &&
                keep(config, form, &typed, names, error);
    config_release(&scratch);
    free(copy);
    return good;
}
