/* The file is one line: the GUID, the name, and the number of the host's ports. */
#include "daemon/last_port.h"

#include "cs/alloc.h"
#include "cs/file.h"
#include "cs/text.h"
#include "fabric/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LARGEST_FILE = 1 << 20
};

static bool parse(char *text, struct ib_last_port *last)
{
    const char *guid = strsep(&text, " ");
    const char *name = strsep(&text, " ");
    uint64_t count;

    if (!text || !cs_parse_number(cs_text_trim(text), &count) || !*name ||
        strlen(name) >= sizeof(last->name))
        return false;
    snprintf(last->name, sizeof(last->name), "%s", name);
    last->host_ports = (unsigned)count;
    return cs_parse_guid(guid, &last->guid);
}

bool daemon_last_port_read(const char *path, struct ib_last_port *last, struct cs_error *error)
{
    *last = (struct ib_last_port){0};
    if (access(path, F_OK) != 0)
        return true;

    char *text = cs_file_read_text(path, LARGEST_FILE, error);
    bool good = text && (parse(text, last) ||
                         cs_fail(error, "%s does not name the port that fm used last", path));

    free(text);
    if (!good)
        *last = (struct ib_last_port){0};
    return good;
}

/* By renaming, so that a loss of power leaves the old line or the new. */
static bool replace(const char *path, const struct ib_last_port *last)
{
    char *draft = cs_format("%s.new", path);
    FILE *file = fopen(draft, "we");
    bool good =
        file &&
        fprintf(file, FABRIC_GUID " %s %u\n", last->guid, last->name, last->host_ports) > 0 &&
        fflush(file) == 0 && fsync(fileno(file)) == 0 && rename(draft, path) == 0;

    if (file)
        fclose(file);
    free(draft);
    return good;
}

bool daemon_last_port_write(const char *path, const struct ib_choice *choice)
{
    struct ib_last_port old;
    struct cs_error unused;
    struct ib_last_port last = {.guid = choice->guid, .host_ports = choice->host_ports};

    snprintf(last.name, sizeof(last.name), "%s:%d", choice->gsi.device, choice->gsi.number);
    if (!daemon_last_port_read(path, &old, &unused) || old.guid != last.guid)
        return replace(path, &last);
    /* Early in a boot, not all adapters are there yet. */
    last.host_ports = CS_MAX(last.host_ports, old.host_ports);
    return (last.host_ports == old.host_ports && strcmp(last.name, old.name) == 0) ||
           replace(path, &last);
}
