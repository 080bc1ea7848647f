/* config/mail.h - hands a config to a machine on another thread, through its mailbox. */
#ifndef FM_CONFIG_MAIL_H
#define FM_CONFIG_MAIL_H

#include "config/config.h"
#include "cs/alloc.h"
#include "cs/mailbox.h"

#include <stdlib.h>

/* For the 'object' of the mail, once the machine has shared or read it. */
static inline void config_free_posted(void *config)
{
    config_release(config);
    free(config);
}

/* The mail's 'object' is a shared copy of 'config'. Returns the ticket. */
static inline uint64_t config_post(struct cs_mailbox *mailbox, unsigned kind,
                                   const struct config *config)
{
    struct config shared = config_share(config);

    return cs_mailbox_post_object(mailbox, kind, cs_copy(&shared, 1, sizeof(shared)),
                                  config_free_posted);
}

#endif
