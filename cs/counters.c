#include "cs/counters.h"

#include "cs/alloc.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    NAME_SIZE = 64
};

struct entry {
    struct entry *next;
    cs_counter value;
    char name[NAME_SIZE];
};

struct cs_counters {
    pthread_mutex_t lock;
    struct entry *sorted;
};

struct cs_counters *cs_counters_create(void)
{
    struct cs_counters *counters = cs_alloc(1, sizeof(*counters));

    pthread_mutex_init(&counters->lock, NULL);
    return counters;
}

void cs_counters_destroy(struct cs_counters *counters)
{
    while (counters->sorted) {
        struct entry *entry = counters->sorted;

        counters->sorted = entry->next;
        free(entry);
    }
    pthread_mutex_destroy(&counters->lock);
    free(counters);
}

cs_counter *cs_counters_get(struct cs_counters *counters, const char *format, ...)
{
    char name[NAME_SIZE] = "";
    va_list args;

    va_start(args, format);
    vsnprintf(name, sizeof(name), format, args);
    va_end(args);

    pthread_mutex_lock(&counters->lock);
    struct entry **place = &counters->sorted;
    while (*place && strcmp((*place)->name, name) < 0)
        place = &(*place)->next;
    if (!*place || strcmp((*place)->name, name) != 0) {
        struct entry *entry = cs_alloc(1, sizeof(*entry));

        memcpy(entry->name, name, sizeof(name));
        entry->next = *place;
        *place = entry;
    }
    cs_counter *counter = &(*place)->value;
    pthread_mutex_unlock(&counters->lock);
    return counter;
}

void cs_counters_each(struct cs_counters *counters,
                      void (*visit)(void *context, const char *name, uint64_t value), void *context)
{
    pthread_mutex_lock(&counters->lock);
    for (struct entry *entry = counters->sorted; entry; entry = entry->next)
        visit(context, entry->name, atomic_load(&entry->value));
    pthread_mutex_unlock(&counters->lock);
}
