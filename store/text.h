/* store/text.h - texts of any length, as pieces that are filed under the text's digest. A kind may
 * hold other records beside them, with keys of another size. */
#ifndef FM_STORE_TEXT_H
#define FM_STORE_TEXT_H

#include "store/store.h"

/* All zero for none. */
struct store_text {
    uint64_t digest;
    uint32_t size;
};

struct store_text store_name_text(const char *text);
void store_put_text(struct store *store, enum store_kind kind, const char *text);

/* Whether its last piece is there. A follower gets them in order. */
bool store_has_text(struct store *store, enum store_kind kind, struct store_text name);

/* For the caller to free. NULL if it is incomplete or damaged. */
char *store_get_text(struct store *store, enum store_kind kind, struct store_text name);

/* Removes all other texts of the kind. */
void store_keep_texts(struct store *store, enum store_kind kind, const struct store_text *names,
                      size_t count);

#endif
