/* cli/common/output.h - prints JSON rows as a table with aligned columns. */
#ifndef FM_CLI_COMMON_OUTPUT_H
#define FM_CLI_COMMON_OUTPUT_H

#include <jansson.h>
#include <stdbool.h>

struct cli_column {
    const char *heading;
    const char *key;
    bool is_number; /* aligned to the right */
};

struct cli_cell {
    char text[160];
};

/* A value as a person reads it; "-" for null. */
struct cli_cell cli_cell(const json_t *value);

/* 'columns' ends with an empty one. */
void cli_print_table(const struct cli_column *columns, const json_t *rows);

#endif
