/* opafm.xml: its elements, the choice of an instance, and what holds for that. */
#include "import/opafm/opafm.h"

#include "config/document.h"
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

enum {
    LONGEST_PATH = 200
};

static const struct {
    const char *section; /* NULL for one that lies among the SM's settings */
    const char *element;
    const char *shipped;
} kinds[OPAFM_KINDS] = {
    [OPAFM_APPLICATION] =
        {"Applications", "Application",
         " All SA PA PM IPv4 IPv4_0002 IPv6 IPv6_0002 IPoIBCM RDS VerbsMPI PSM_Control "
         "PSM_Data PSM ibacm iSER Lustre RDMA_Apps Networking Storage Compute AllOthers "
         "Tenant_Apps "},
    [OPAFM_DEVICE_GROUP] = {"DeviceGroups", "DeviceGroup",
                            " All AllFIs AllTFIs AllSWs AllSWE0s AllEndNodes HFIDirectConnect "
                            "AllMgmtAllowed Self Example Rack1DG "},
    [OPAFM_QOS_GROUP] = {"QOSGroups", "QOSGroup", " HighPriority Networking Tenant_QOS "},
    [OPAFM_VIRTUAL_FABRIC] = {"VirtualFabrics", "VirtualFabric",
                              " Networking Default Admin AllOthers Storage Compute PSM_Compute "
                              "PSM_Compute_Control PSM_Compute_Data "},
    [OPAFM_MULTICAST_GROUP] = {NULL, "MulticastGroup", NULL},
};

static bool add_item(struct opafm *opafm, enum opafm_kind kind, const xmlNode *node)
{
    struct opafm_items *list = &opafm->lists[kind];

    if (!opafm_is(node, kinds[kind].element)) {
        opafm_note(opafm, IMPORT_DROPPED, node, "it does not belong there");
        return true;
    }
    if (list->count == OPAFM_MOST_ITEMS)
        return import_refuse(opafm->error, opafm_place(opafm, node),
                             "there are more than %d of <%s>", OPAFM_MOST_ITEMS,
                             kinds[kind].element);
    *CS_APPEND(list->items, list->count, list->capacity) =
        (struct opafm_item){.node = node, .name = opafm_text(opafm_child(node, "Name"))};
    return true;
}

/* Elements that may be repeated are told apart by their number. */
static char *path_of(const xmlNode *node, const char *prefix, size_t *repeats)
{
    if (opafm_is(node, "MLIDShare") || opafm_is(node, "PmPortGroup"))
        return cs_format("%s%s%zu", prefix, (const char *)node->name, ++*repeats);
    return cs_format("%s%s", prefix, (const char *)node->name);
}

static bool add_settings(struct opafm *opafm, const xmlNode *parent, const char *prefix)
{
    size_t repeats = 0;
    bool good = true;

    OPAFM_EACH_CHILD(child, parent) {
        char *path = path_of(child, prefix, &repeats);
        char *deeper = cs_format("%s/", path);
        struct opafm_text value = opafm_text(child);

        if (strlen(path) > LONGEST_PATH)
            good = import_refuse(opafm->error, opafm_place(opafm, child),
                                 "the elements are nested too deeply");
        else if (opafm_is(child, kinds[OPAFM_MULTICAST_GROUP].element))
            good = add_item(opafm, OPAFM_MULTICAST_GROUP, child);
        else if (xmlFirstElementChild((xmlNode *)child))
            good = add_settings(opafm, child, deeper);
        else if (*value.text)
            good = import_add_option(&opafm->options, path, value.text, opafm_place(opafm, child),
                                     opafm->error);
        free(path);
        free(deeper);
        if (!good)
            return false;
    }
    return true;
}

static bool add_section(struct opafm *opafm, const xmlNode *section)
{
    for (enum opafm_kind kind = 0; kind < OPAFM_KINDS; kind++) {
        if (!kinds[kind].section || !opafm_is(section, kinds[kind].section))
            continue;
        OPAFM_EACH_CHILD(child, section) {
            if (!add_item(opafm, kind, child))
                return false;
        }
        return true;
    }

    char *prefix =
        opafm_is(section, "Sm") ? cs_strdup("") : cs_format("%s/", (const char *)section->name);
    bool good = add_settings(opafm, section, prefix);
    free(prefix);
    return good;
}

/* <Sm> overrides <Shared>, wherever that stands. */
static bool add_level(struct opafm *opafm, const xmlNode *level)
{
    OPAFM_EACH_CHILD(section, level) {
        if (opafm_is(section, "Shared") && !add_settings(opafm, section, ""))
            return false;
    }
    OPAFM_EACH_CHILD(section, level) {
        if (!opafm_is(section, "Shared") && !add_section(opafm, section))
            return false;
    }
    return true;
}

static struct opafm_text name_of(const xmlNode *instance)
{
    return opafm_text(opafm_child(opafm_child(instance, "Shared"), "Name"));
}

static bool starts(const xmlNode *instance)
{
    return opafm_is_on(opafm_child(instance, "Shared"), "Start", true);
}

/* NULL if there is none. */
static const xmlNode *choose_instance(struct opafm *opafm, const xmlNode *root, const char *wish)
{
    const xmlNode *first = NULL;
    const xmlNode *chosen = NULL;

    OPAFM_EACH_CHILD(child, root) {
        if (!opafm_is(child, "Fm")) {
            if (!opafm_is(child, "Common"))
                opafm_note(opafm, IMPORT_DROPPED, child, "it does not belong there");
            continue;
        }
        first = first ? first : child;
        if (!chosen && (wish ? strcasecmp(name_of(child).text, wish) == 0 : starts(child)))
            chosen = child;
        else if (!wish && starts(child))
            import_note(opafm->draft, IMPORT_TO_DO, opafm_place(opafm, child), name_of(child).text,
                        "this instance needs an fm of its own; import it with --instance");
    }
    return chosen || wish ? chosen : first;
}

static void note_unused(const struct opafm *opafm)
{
    for (enum opafm_kind kind = 0; kind < OPAFM_KINDS; kind++) {
        const struct opafm_items *list = &opafm->lists[kind];

        for (size_t i = 0; kinds[kind].shipped && i < list->count; i++) {
            if (!list->items[i].used &&
                !opafm_is_among(kinds[kind].shipped, list->items[i].name.text))
                opafm_note(opafm, IMPORT_DROPPED, list->items[i].node,
                           "no virtual fabric that is carried over uses it, or it is disabled");
        }
    }
}

static bool carry_root(struct opafm *opafm, const xmlNode *root, const char *wish)
{
    if (!opafm_is(root, "Config") || !(opafm_child(root, "Common") || opafm_child(root, "Fm")))
        return cs_fail(opafm->error,
                       "%s: this XML is no opafm.xml, whose <Config> holds <Common> and <Fm>",
                       opafm->file);

    const xmlNode *instance = choose_instance(opafm, root, wish);
    if (wish && !instance)
        return cs_fail(opafm->error, "%s: no <Fm> has the <Name> \"%s\"", opafm->file, wish);
    OPAFM_EACH_CHILD(child, root) {
        if (opafm_is(child, "Common") && !add_level(opafm, child))
            return false;
    }
    if (!add_level(opafm, instance))
        return false;
    opafm_carry_settings(&opafm->options);
    if (!opafm_carry_virtual_fabrics(opafm))
        return false;
    note_unused(opafm);
    import_note_the_rest(&opafm->options);
    return true;
}

bool opafm_carry(struct import_draft *draft, const struct import_file *file, const char *instance,
                 struct cs_error *error)
{
    struct opafm opafm = {.draft = draft,
                          .file = file->name,
                          .error = error,
                          .options = {.draft = draft, .sets = opafm_option_sets}};
    xmlDoc *document = config_parse_document(file->bytes, file->size, file->name, error);
    bool good = document && carry_root(&opafm, xmlDocGetRootElement(document), instance);

    import_options_release(&opafm.options);
    for (size_t kind = 0; kind < OPAFM_KINDS; kind++)
        free(opafm.lists[kind].items);
    xmlFreeDoc(document);
    return good;
}
