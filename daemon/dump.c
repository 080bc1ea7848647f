#include "daemon/drawings.h"

#include "fabric/dump.h"

#include <stdlib.h>

json_t *daemon_answer_dump(const struct daemon_question *question)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        abort();
    fabric_dump_write(question->report->fabric, out);
    if (fclose(out) != 0)
        abort();

    json_t *answer = json_pack("{ss%}", "text", text, size);
    free(text);
    return answer;
}
