#include "mai/link.h"

#include "cs/alloc.h"
#include "cs/thread.h"

#include <stdlib.h>

/* Nothing else can wake a thread in umad_recv(), so this bounds the time to stop. */
enum {
    RECEIVE_TIMEOUT_MS = 100,
    /* Once the time for draining is up, only what is waiting already is read. */
    LATE_TIMEOUT_MS = 1,
    MOST_LATE_MADS = 64,
};
#define LONGEST_DRAIN (200 * CS_MS)

struct receiver {
    struct mai_link *link;
    enum ib_channel channel;
    pthread_t thread;
};

struct mai_link {
    struct mai *mai;
    struct receiver receivers[IB_CHANNELS];
    _Atomic cs_time drain_until; /* 0 while attached */

    pthread_mutex_t lock; /* guards 'port', which stays as it is while the receivers run */
    struct ib_port *port;
};

static bool send_on_port(void *context, const struct ib_address *to, const uint8_t *mad,
                         size_t length, cs_time wait)
{
    struct mai_link *link = context;

    /* Nobody would be there for the reply. */
    if (wait && link->drain_until)
        return false;

    pthread_mutex_lock(&link->lock);
    struct ib_port *port = ib_port_share(link->port);
    pthread_mutex_unlock(&link->lock);

    bool sent = port && ib_port_send(port, to, mad, length, wait);
    ib_port_release(port);
    return sent;
}

static void *receive(void *argument)
{
    struct receiver *receiver = argument;
    struct mai_link *link = receiver->link;
    unsigned late_mads = 0;

    while (!ib_port_is_broken(link->port) && late_mads < MOST_LATE_MADS) {
        /* Read first: only a wait that began after the last request shows a quiet port. */
        cs_time drain_until = link->drain_until;
        bool is_late = drain_until && cs_now() > drain_until;
        struct ib_mad *mad = ib_port_receive(link->port, receiver->channel, mai_buffers(link->mai),
                                             is_late ? LATE_TIMEOUT_MS : RECEIVE_TIMEOUT_MS);

        if (mad)
            mai_deliver(link->mai, mad);
        else if (drain_until)
            break;
        late_mads += is_late;
    }
    return NULL;
}

struct mai_link *mai_link_create(struct mai *mai)
{
    struct mai_link *link = cs_alloc(1, sizeof(*link));

    link->mai = mai;
    pthread_mutex_init(&link->lock, NULL);
    mai_set_transport(mai, (struct mai_transport){.send = send_on_port, .context = link});
    return link;
}

void mai_link_destroy(struct mai_link *link)
{
    mai_link_detach(link);
    pthread_mutex_destroy(&link->lock);
    free(link);
}

/* Only the owner's thread does this, so it may read 'port' without the lock. */
static struct ib_port *swap_port(struct mai_link *link, struct ib_port *port)
{
    pthread_mutex_lock(&link->lock);
    struct ib_port *old = link->port;
    link->port = port;
    pthread_mutex_unlock(&link->lock);
    return old;
}

void mai_link_attach(struct mai_link *link, struct ib_port *port)
{
    static const char *const names[] = {[IB_SMI] = "receive-smi", [IB_GSI] = "receive-gsi"};

    mai_link_detach(link);
    link->drain_until = 0;
    swap_port(link, ib_port_share(port));
    for (unsigned channel = 0; channel < IB_CHANNELS; channel++) {
        struct receiver *receiver = &link->receivers[channel];

        *receiver = (struct receiver){.link = link, .channel = channel};
        receiver->thread = cs_thread_start(names[channel], receive, receiver);
    }
}

void mai_link_drain(struct mai_link *link)
{
    if (!link->port || link->drain_until)
        return;
    ib_port_clear_is_sm(link->port);
    link->drain_until = cs_now() + LONGEST_DRAIN;
    for (unsigned channel = 0; channel < IB_CHANNELS; channel++)
        pthread_join(link->receivers[channel].thread, NULL);
}

void mai_link_detach(struct mai_link *link)
{
    mai_link_drain(link);
    ib_port_release(swap_port(link, NULL));
}
