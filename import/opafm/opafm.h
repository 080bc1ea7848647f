/* import/opafm/opafm.h - what the parts of the reader of opafm.xml share. */
#ifndef FM_IMPORT_OPAFM_OPAFM_H
#define FM_IMPORT_OPAFM_OPAFM_H

#include "import/private.h"

#include <libxml/tree.h>

enum {
    OPAFM_TEXT_SIZE = 256,
    OPAFM_MOST_ITEMS = 1024, /* of each kind; above opa-fm's own limits */
};

struct opafm_text {
    char text[OPAFM_TEXT_SIZE];
};

/* An application, device group or the like. */
struct opafm_item {
    const xmlNode *node;
    struct opafm_text name;
    bool used;
    bool open;         /* while those that it includes are followed */
    const char *group; /* what a device group has become */
};

/* Those of <Common>, then those of the instance. */
struct opafm_items {
    struct opafm_item *items;
    size_t count;
    size_t capacity;
};

enum opafm_kind {
    OPAFM_APPLICATION,
    OPAFM_DEVICE_GROUP,
    OPAFM_QOS_GROUP,
    OPAFM_VIRTUAL_FABRIC,
    OPAFM_MULTICAST_GROUP,
    OPAFM_KINDS,
};

struct opafm {
    struct import_draft *draft;
    const char *file;
    struct cs_error *error;
    struct import_options options;
    struct opafm_items lists[OPAFM_KINDS];
};

/* What an application selects, with those that it includes. A zeroed struct selects nothing. */
struct opafm_traffic {
    struct import_item rule; /* its service ids */
    const xmlNode **mgids;   /* elements that select multicast groups */
    size_t mgid_count;
    size_t mgid_capacity;
    bool other_services;
    bool other_groups;
    bool followed[OPAFM_MOST_ITEMS];
};

bool opafm_carry(struct import_draft *draft, const struct import_file *file, const char *instance,
                 struct cs_error *error);

extern const struct import_option_set opafm_option_sets[];
void opafm_carry_settings(struct import_options *options);
bool opafm_carry_virtual_fabrics(struct opafm *opafm);

/* The group that the element's text names, added to the draft when it is first asked for. NULL on
 * failure. */
const char *opafm_carry_group(struct opafm *opafm, const xmlNode *reference);
/* Adds the application that the element's text names. */
bool opafm_add_traffic(struct opafm *opafm, const xmlNode *reference,
                       struct opafm_traffic *traffic);
bool opafm_names_mgid(const struct opafm_traffic *traffic, const struct import_mgid *mgid);
bool opafm_parse_mgid(char *text, struct import_mgid *mgid);

/* Elements. Letter case does not count in their names, and a NULL parent has no children. */
#define OPAFM_EACH_CHILD(child, parent)                                               \
    for (const xmlNode *(child) = xmlFirstElementChild((xmlNode *)(parent)); (child); \
         (child) = xmlNextElementSibling((xmlNode *)(child)))
bool opafm_is(const xmlNode *node, const char *name);
/* The last child of that name, or NULL. */
const xmlNode *opafm_child(const xmlNode *parent, const char *name);
/* Trimmed; "" for NULL. */
struct opafm_text opafm_text(const xmlNode *node);
/* 'words' has a space before and after each. */
bool opafm_is_among(const char *words, const char *word);
/* Whether the child holds a number other than 0; 'usual' if it holds none. */
bool opafm_is_on(const xmlNode *parent, const char *name, bool usual);
struct import_place opafm_place(const struct opafm *opafm, const xmlNode *node);
/* Refuses, and returns NULL, if there is no item with the name that the element holds. */
struct opafm_item *opafm_find(struct opafm *opafm, enum opafm_kind kind, const xmlNode *reference);
void opafm_note(const struct opafm *opafm, enum import_verdict verdict, const xmlNode *node,
                const char *reason);
bool opafm_refuse(const struct opafm *opafm, const xmlNode *node, const char *expected);

#endif
