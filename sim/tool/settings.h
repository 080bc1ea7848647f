/* sim/tool/settings.h - the model's options by name, for `serve --NAME VALUE` and `ctl NAME VALUE`;
 * and the kinds of value that commands take. */
#ifndef FM_SIM_TOOL_SETTINGS_H
#define FM_SIM_TOOL_SETTINGS_H

#include "sim/sim.h"

#include <stdio.h>

/* NULL past the last. */
const char *setting_name(size_t index);
bool setting_apply(struct sim_options *options, size_t index, const char *value,
                   struct cs_error *error);
void settings_print_help(FILE *out);

/* "250us", "1.5ms" or "2s"; a bare number is milliseconds. */
bool parse_duration(const char *text, cs_time *duration, struct cs_error *error);
bool parse_percent(const char *text, double *percent, struct cs_error *error);
bool parse_count(const char *text, uint64_t most, uint64_t *count, struct cs_error *error);

#endif
