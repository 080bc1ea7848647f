#include "cli/show_managers.h"

#include "cli/answer.h"
#include "cli/common/output.h"
#include "cs/alloc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void add_remark(struct cli_cell *remarks, const char *lead, const char *text)
{
    size_t used = strlen(remarks->text);
    char *remark = cs_format("%s%s%s", used ? ", " : "", lead, text);

    snprintf(remarks->text + used, sizeof(remarks->text) - used, "%s", remark);
    free(remark);
}

static json_t *remarks_on(const json_t *row)
{
    struct cli_cell remarks = {0};
    const json_t *section;
    size_t i;

    if (json_is_true(json_object_get(row, "self")))
        add_remark(&remarks, "", "this one");
    if (json_is_false(json_object_get(row, "allowed")))
        add_remark(&remarks, "", "not allowed");
    if (json_is_true(json_object_get(row, "key_differs")))
        add_remark(&remarks, "", "another SM_Key");
    json_array_foreach(json_object_get(row, "differs_in"), i, section)
        add_remark(&remarks, i ? "" : "differs in ", cli_cell(section).text);
    return json_string(remarks.text);
}

void cli_show_sms(json_t *answer)
{
    static const struct cli_column columns[] = {
        {"NODE", "name", false},        {"PORT GUID", "port_guid", false},
        {"LID", "lid", true},           {"STATE", "state", false},
        {"PRIORITY", "priority", true}, {"COPY", "copy", false},
        {"REMARKS", "remarks", false},  {0},
    };
    json_t *row;
    size_t i;

    json_array_foreach(json_object_get(answer, "sms"), i, row)
        json_object_set_new(row, "remarks", remarks_on(row));
    cli_print_table(columns, json_object_get(answer, "sms"));
}

void cli_show_handover(json_t *answer)
{
    const json_t *master = json_object_get(answer, "master");

    printf("%s (%s) is master now; this SM stands by\n", TEXT(master, "name"),
           TEXT(master, "port_guid"));
}
