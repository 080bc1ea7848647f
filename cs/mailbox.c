#include "cs/mailbox.h"

#include "cs/alloc.h"

#include <pthread.h>
#include <stdlib.h>

struct slot {
    struct cs_mail mail;
    void (*release)(void *object);
};

struct cs_mailbox {
    pthread_mutex_t lock;
    struct cs_wakeup *wakeup;
    unsigned kinds;
    struct slot slots[];
};

struct cs_mailbox *cs_mailbox_create(unsigned kinds, struct cs_wakeup *wakeup)
{
    struct cs_mailbox *mailbox = cs_alloc(1, sizeof(*mailbox) + kinds * sizeof(struct slot));

    pthread_mutex_init(&mailbox->lock, NULL);
    mailbox->wakeup = wakeup;
    mailbox->kinds = kinds;
    return mailbox;
}

static void release_untaken(const struct slot *slot)
{
    if (slot->mail.object)
        slot->release(slot->mail.object);
}

void cs_mailbox_destroy(struct cs_mailbox *mailbox)
{
    for (unsigned kind = 0; kind < mailbox->kinds; kind++)
        release_untaken(&mailbox->slots[kind]);
    pthread_mutex_destroy(&mailbox->lock);
    free(mailbox);
}

static uint64_t post(struct cs_mailbox *mailbox, unsigned kind, struct cs_mail mail,
                     void (*release)(void *object))
{
    struct slot *slot = &mailbox->slots[kind];

    pthread_mutex_lock(&mailbox->lock);
    release_untaken(slot);
    mail.is_new = true;
    mail.ticket = slot->mail.ticket + 1;
    slot->mail = mail;
    slot->release = release;
    pthread_mutex_unlock(&mailbox->lock);
    cs_wakeup_signal(mailbox->wakeup);
    return mail.ticket;
}

uint64_t cs_mailbox_post(struct cs_mailbox *mailbox, unsigned kind, uint64_t value)
{
    return post(mailbox, kind, (struct cs_mail){.value = value}, NULL);
}

uint64_t cs_mailbox_post_object(struct cs_mailbox *mailbox, unsigned kind, void *object,
                                void (*release)(void *object))
{
    return post(mailbox, kind, (struct cs_mail){.object = object}, release);
}

void cs_mailbox_take(struct cs_mailbox *mailbox, struct cs_mail *mail)
{
    pthread_mutex_lock(&mailbox->lock);
    for (unsigned kind = 0; kind < mailbox->kinds; kind++) {
        struct cs_mail *newest = &mailbox->slots[kind].mail;

        mail[kind] = *newest;
        newest->is_new = false;
        newest->object = NULL;
    }
    pthread_mutex_unlock(&mailbox->lock);
}
