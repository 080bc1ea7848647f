#include "sm/policy/edition.h"

#include "cs/alloc.h"

enum {
    EDITION_KEY = 0, /* before all pieces of text */
};

struct sm_edition sm_edition_read(struct store *store)
{
    struct sm_edition edition;

    store_get_numbers(store, STORE_POLICY, STORE_KEY(EDITION_KEY), &edition, sizeof(edition));
    return edition;
}

static struct store_text name_of(struct sm_policy_text text)
{
    return (struct store_text){text.digest, (uint32_t)text.size};
}

void sm_edition_write(struct store *store, const struct sm_edition *edition,
                      const char *const *texts, size_t count)
{
    const struct store_text names[] = {name_of(edition->text), name_of(edition->confirmed)};

    store_put_numbers(store, STORE_POLICY, STORE_KEY(EDITION_KEY), edition, sizeof(*edition));
    for (size_t i = 0; i < count; i++) {
        if (texts[i])
            store_put_text(store, STORE_POLICY, texts[i]);
    }
    store_keep_texts(store, STORE_POLICY, names, CS_COUNT(names));
}

struct sm_policy_text sm_policy_text_of(const char *text, bool undoes_partitions)
{
    struct store_text name = store_name_text(text);

    return (struct sm_policy_text){name.digest, name.size, undoes_partitions};
}

char *sm_policy_text_get(struct store *store, struct sm_policy_text text)
{
    return store_get_text(store, STORE_POLICY, name_of(text));
}

void sm_edition_advance(struct sm_edition *edition, struct sm_policy_text text)
{
    policy_version_advance(&edition->version, text.digest);
    edition->number++;
    edition->is_applied = false;
    edition->text = text;
}

uint64_t sm_edition_stamp(struct store *store)
{
    struct sm_edition edition = sm_edition_read(store);

    if (!edition.number)
        return 0;
    return policy_version_id(&edition.version) + edition.trial_ends +
           store_has_text(store, STORE_POLICY, name_of(edition.text)) +
           store_has_text(store, STORE_POLICY, name_of(edition.confirmed));
}
