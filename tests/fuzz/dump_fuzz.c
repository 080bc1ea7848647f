/* The ibnetdiscover reader. What it refuses gets a clean message; what it takes is a sound model,
 * which can be written. */
#include "fabric/format/dump.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>

static void require_sound(const struct fabric *fabric)
{
    FUZZ_REQUIRE(fabric->local_port < fabric->port_count);
    FABRIC_EACH_NODE(node, fabric)
        fuzz_require_clean(fabric_node(fabric, node)->description);
    FABRIC_EACH_PORT(id, fabric) {
        const struct fabric_port *port = fabric_port(fabric, id);

        FUZZ_REQUIRE(fabric_port_at(fabric, port->node, port->number) == id || !port->number);
        if (port->peer == FABRIC_NONE)
            continue;
        FUZZ_REQUIRE(port->number && port->peer != id);
        FUZZ_REQUIRE(fabric_peer(fabric, port->peer) == id);
    }
}

static void write_and_read(const struct fabric *fabric)
{
    struct cs_error error;
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    fabric_dump_write(fabric, out);
    fclose(out);

    /* Two nodes that had different names and one GUID are written under one name. */
    struct fabric *again = fabric_dump_parse(text, size, "written", &error);
    if (!again && !strstr(error.message, "is here twice"))
        fuzz_fail(__FILE__, __LINE__, "%s\n%s", error.message, text);
    FUZZ_REQUIRE(!again || again->port_count == fabric->port_count);
    for (fabric_port_id id = 0; again && id < fabric->port_count; id++)
        FUZZ_REQUIRE(fabric_peer(again, id) == fabric_peer(fabric, id));
    fabric_release(again);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cs_error error = {{0}};
    struct fabric *fabric = fabric_dump_parse((const char *)data, size, "input", &error);

    if (!fabric) {
        FUZZ_REQUIRE(strncmp(error.message, "input:", strlen("input:")) == 0);
        fuzz_require_clean(error.message);
        return 0;
    }
    require_sound(fabric);
    write_and_read(fabric);
    fabric_release(fabric);
    return 0;
}
