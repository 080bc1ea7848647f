/* import/patterns.h - other managers' ways to name nodes, as patterns for a <Description>. */
#ifndef FM_IMPORT_PATTERNS_H
#define FM_IMPORT_PATTERNS_H

#include "import/draft.h"

/* The pattern that matches just this text, for the caller to free. */
char *import_literal_pattern(const char *text);

/* For opa-fm's wildcards: '*', '?' for one character or none, and ranges such as [06-10]. False,
 * and nothing is added, if that takes too many patterns, or too long ones. */
bool import_put_wildcards(struct import_item *group, const char *text);

#endif
