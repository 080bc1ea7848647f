/* The variables from which Debian's and Red Hat's services make OpenSM's command line. */
#include "import/opensm/opensm.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <string.h>

static const struct variable {
    const char *name;
    const char *option; /* of opensm.conf, which it overrides; NULL for a piece of command line */
} variables[] = {
    {"PORTS", "guid"}, {"GUIDS", "guid"}, {"PRIORITY", "sm_priority"}, {"OPTIONS", NULL}};

static const struct variable *find_variable(const char *name)
{
    for (size_t i = 0; i < CS_COUNT(variables); i++) {
        if (strcasecmp(name, variables[i].name) == 0)
            return &variables[i];
    }
    return NULL;
}

bool opensm_is_service_setting(const char *name)
{
    return find_variable(name) != NULL;
}

bool opensm_read_service(struct opensm *opensm, struct import_lines *lines, struct cs_error *error)
{
    for (char *rest; (rest = import_next_line(lines));) {
        const struct variable *variable = find_variable(import_cut(&rest, "="));
        const char *value = rest ? cs_text_trim(cs_text_unquote(cs_text_trim(rest))) : "";

        if (!variable)
            import_note_stray_line(opensm->draft, lines->place);
        else if (!*value || strcasecmp(value, "ALL") == 0 || strcasecmp(value, "NONE") == 0)
            continue;
        else if (!variable->option)
            import_note(opensm->draft, IMPORT_TO_DO, lines->place, variable->name,
                        "run opensm with these options and -c FILE, and import that file");
        else if (!import_add_option(&opensm->options, variable->option, value, lines->place, error))
            return false;
    }
    return true;
}
