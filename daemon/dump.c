#include "daemon/drawings.h"

#include "fabric/format/dump.h"
#include "fabric/names.h"

#include <stdlib.h>
#include <string.h>

/* With the argument "described", nodes go by their own descriptions and not by the name map. */
static void write_dump(const struct daemon_request *request, FILE *out)
{
    const struct fabric *fabric = request->report->fabric;
    const char *naming = request->arguments[0];

    if (!fabric->name_map || !naming || strcmp(naming, "described") != 0) {
        fabric_dump_write(fabric, out);
        return;
    }

    struct fabric *unmapped = fabric_copy(fabric);
    fabric_use_name_map(unmapped, NULL);
    fabric_dump_write(unmapped, out);
    fabric_release(unmapped);
}

json_t *daemon_answer_dump(const struct daemon_request *request)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        abort();
    write_dump(request, out);
    if (fclose(out) != 0)
        abort();

    json_t *answer = json_pack("{ss%}", "text", text, size);
    free(text);
    return answer;
}
