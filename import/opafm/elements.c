#include "import/opafm/opafm.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool opafm_is(const xmlNode *node, const char *name)
{
    return strcasecmp((const char *)node->name, name) == 0;
}

const xmlNode *opafm_child(const xmlNode *parent, const char *name)
{
    const xmlNode *found = NULL;

    OPAFM_EACH_CHILD(child, parent) {
        if (opafm_is(child, name))
            found = child;
    }
    return found;
}

struct opafm_text opafm_text(const xmlNode *node)
{
    struct opafm_text text = {""};
    xmlChar *content = node ? xmlNodeGetContent(node) : NULL;

    if (content)
        snprintf(text.text, sizeof(text.text), "%s", cs_text_trim((char *)content));
    xmlFree(content);
    return text;
}

bool opafm_is_among(const char *words, const char *word)
{
    char *spaced = cs_format(" %s ", word);
    bool found = strcasestr(words, spaced) != NULL;

    free(spaced);
    return found;
}

bool opafm_is_on(const xmlNode *parent, const char *name, bool usual)
{
    uint64_t number;

    return import_parse_number(opafm_text(opafm_child(parent, name)).text, &number) ? number != 0
                                                                                    : usual;
}

struct import_place opafm_place(const struct opafm *opafm, const xmlNode *node)
{
    return (struct import_place){opafm->file, xmlGetLineNo(node)};
}

struct opafm_item *opafm_find(struct opafm *opafm, enum opafm_kind kind, const xmlNode *reference)
{
    const struct opafm_items *list = &opafm->lists[kind];
    struct opafm_text name = opafm_text(reference);
    struct opafm_item *found = NULL;

    for (size_t i = 0; i < list->count; i++) {
        struct opafm_item *item = &list->items[i];

        if (strcmp(item->name.text, name.text) == 0 ||
            (!found && strcasecmp(item->name.text, name.text) == 0))
            found = item;
    }
    if (found)
        found->used = true;
    else
        opafm_refuse(opafm, reference, "defined in this file");
    return found;
}

void opafm_note(const struct opafm *opafm, enum import_verdict verdict, const xmlNode *node,
                const char *reason)
{
    const xmlNode *name = opafm_child(node, "Name");
    bool is_leaf = !xmlFirstElementChild((xmlNode *)node);
    char *setting =
        cs_format("%s %s", (const char *)node->name, opafm_text(is_leaf ? node : name).text);

    import_note(opafm->draft, verdict, opafm_place(opafm, node), cs_text_trim(setting), "%s",
                reason);
    free(setting);
}

bool opafm_refuse(const struct opafm *opafm, const xmlNode *node, const char *expected)
{
    return import_refuse(opafm->error, opafm_place(opafm, node), "<%s>: \"%s\" is not %s",
                         (const char *)node->name, opafm_text(node).text, expected);
}
