/* `fmctl import`, which needs no daemon. The XML goes to stdout, and the notes to stderr. */
#include "import/import.h"
#include "cli/handlers/handlers.h"
#include "cs/alloc.h"
#include "cs/text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WIDTH = 100
};

static const struct {
    const char *key;
    const char *heading;
} verdicts[IMPORT_VERDICTS] = {
    [IMPORT_TO_DO] = {"todo", "For you to do:"},
    [IMPORT_CHANGED] = {"changed", "Carried over, but not to the letter:"},
    [IMPORT_DROPPED] = {"dropped", "Not carried over:"},
    [IMPORT_UNKNOWN] = {"unknown",
                        "Not carried over, and perhaps at their defaults, which fm does not know:"},
};

static json_t *describe(const struct import_file *files, size_t count,
                        const struct import_result *result)
{
    json_t *formats = json_array();
    json_t *notes = json_array();

    for (size_t i = 0; i < count; i++) {
        char name[PATH_MAX];

        cs_text_clean(name, sizeof(name), files[i].name, strlen(files[i].name));
        json_array_append_new(formats,
                              json_pack("{ss ss}", "file", name, "format", files[i].format));
    }
    for (size_t i = 0; i < result->note_count; i++) {
        const struct import_note *note = &result->notes[i];

        json_array_append_new(notes,
                              json_pack("{ss ss sI ss ss}", "kind", verdicts[note->verdict].key,
                                        "file", note->file, "line", (json_int_t)note->line,
                                        "setting", note->setting, "reason", note->reason));
    }
    return json_pack("{ss so so}", "xml", result->xml, "files", formats, "notes", notes);
}

json_t *cli_import(const struct cli_call *call)
{
    size_t count = 0;
    struct import_result result;
    bool good = true;

    while (call->arguments[count])
        count++;

    struct import_file *files = cs_alloc(count, sizeof(*files));
    for (size_t i = 0; good && i < count; i++) {
        files[i].name = strcmp(call->arguments[i], "-") == 0 ? "/dev/stdin" : call->arguments[i];
        files[i].bytes =
            cs_file_read(files[i].name, IMPORT_LARGEST_FILE, &files[i].size, call->error);
        good = files[i].bytes != NULL;
    }
    good = good &&
           import_files(files, count, call->options->given[CLI_INSTANCE], &result, call->error);

    json_t *answer = good ? describe(files, count, &result) : cli_refusal(call->error->message);
    if (good)
        import_result_release(&result);
    for (size_t i = 0; i < count; i++)
        free((void *)files[i].bytes);
    free(files);
    return answer;
}

static void print_note(const json_t *note, const char *reason)
{
    json_int_t line = json_integer_value(json_object_get(note, "line"));

    fprintf(stderr, "  %s", cli_string(note, "file"));
    if (line)
        fprintf(stderr, ":%" JSON_INTEGER_FORMAT, line);
    fprintf(stderr, ": %s: %s\n", cli_string(note, "setting"), reason);
}

/* There may be hundreds of these, all with one reason. Returns the new column. */
static size_t print_briefly(const json_t *note, size_t column)
{
    const char *setting = cli_string(note, "setting");
    bool fits = column && column + strlen(setting) + strlen("; ;") <= WIDTH;

    if (column)
        fputs(fits ? ";" : ";\n", stderr);
    fprintf(stderr, "%s%s", fits ? " " : "  ", setting);
    return (fits ? column : 0) + strlen("; ") + strlen(setting);
}

static void print_notes(const json_t *notes, enum import_verdict verdict)
{
    const json_t *note;
    size_t i;
    size_t column = 0;
    const char *last_reason = NULL;

    json_array_foreach(notes, i, note) {
        if (strcmp(cli_string(note, "kind"), verdicts[verdict].key) != 0)
            continue;
        const char *reason = cli_string(note, "reason");
        if (!last_reason)
            fprintf(stderr, "%s\n", verdicts[verdict].heading);
        if (verdict == IMPORT_UNKNOWN)
            column = print_briefly(note, column);
        else
            print_note(note, last_reason && strcmp(reason, last_reason) == 0 ? "the same" : reason);
        last_reason = reason;
    }
    if (column)
        fputc('\n', stderr);
}

void cli_show_import(json_t *answer)
{
    const json_t *file;
    size_t i;

    fputs(cli_string(answer, "xml"), stdout);
    fflush(stdout);
    json_array_foreach(json_object_get(answer, "files"), i, file)
        fprintf(stderr, "Read %s as: %s\n", cli_string(file, "file"), cli_string(file, "format"));
    /* What matters most comes last, where it stays on the screen. */
    for (enum import_verdict verdict = IMPORT_VERDICTS; verdict-- > 0;)
        print_notes(json_object_get(answer, "notes"), verdict);
}
