/* cs/mailbox.h - requests from any thread to one machine.
 * The machine numbers its kinds of request from 0. Requests of one kind coalesce: the machine sees
 * only the newest, and serving that one serves all before it. Each kind's tickets count from 1. */
#ifndef FM_CS_MAILBOX_H
#define FM_CS_MAILBOX_H

#include "cs/machine.h"

/* The newest request of one kind. */
struct cs_mail {
    bool is_new;     /* it was posted since the last take */
    uint64_t ticket; /* 0 if there has been none */
    uint64_t value;
    void *object; /* NULL unless it is new; whoever takes it owns it */
};

struct cs_mailbox;

/* Each post signals 'wakeup', which must outlive the mailbox. */
struct cs_mailbox *cs_mailbox_create(unsigned kinds, struct cs_wakeup *wakeup);
void cs_mailbox_destroy(struct cs_mailbox *mailbox);

/* Both return the ticket. 'release' gets an object that is replaced before it is taken. */
uint64_t cs_mailbox_post(struct cs_mailbox *mailbox, unsigned kind, uint64_t value);
uint64_t cs_mailbox_post_object(struct cs_mailbox *mailbox, unsigned kind, void *object,
                                void (*release)(void *object));

/* For the machine. Fills one entry for each kind, all at one instant, so that no request is seen
 * before an earlier one of another kind. */
void cs_mailbox_take(struct cs_mailbox *mailbox, struct cs_mail *mail);

#endif
