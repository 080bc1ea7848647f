#include "cs/parallel.h"

#include "cs/alloc.h"
#include "cs/thread.h"

#include <sched.h>
#include <stdatomic.h>

enum {
    STEPS_WORTH_A_THREAD = 200000
};

struct task {
    void (*work)(void *context, unsigned worker, uint32_t piece);
    void *context;
    uint32_t pieces;
    atomic_uint next_piece;
    atomic_uint next_worker;
};

unsigned cs_workers_for(uint64_t steps)
{
    uint64_t wanted = CS_MIN(steps / STEPS_WORTH_A_THREAD, CS_MOST_WORKERS);
    cpu_set_t cores;

    if (wanted < 2 || sched_getaffinity(0, sizeof(cores), &cores) != 0)
        return 1;
    return CS_MIN((unsigned)wanted, (unsigned)CPU_COUNT(&cores));
}

static void take_pieces(struct task *task, unsigned worker)
{
    for (uint32_t piece; (piece = atomic_fetch_add(&task->next_piece, 1)) < task->pieces;)
        task->work(task->context, worker, piece);
}

static void *help(void *argument)
{
    struct task *task = argument;

    take_pieces(task, atomic_fetch_add(&task->next_worker, 1));
    return NULL;
}

void cs_parallel(unsigned workers, uint32_t pieces,
                 void (*work)(void *context, unsigned worker, uint32_t piece), void *context)
{
    struct task task = {.work = work, .context = context, .pieces = pieces, .next_worker = 1};
    pthread_t helpers[CS_MOST_WORKERS];
    unsigned started = 0;

    while (started + 1 < CS_MIN(workers, CS_MOST_WORKERS))
        helpers[started++] = cs_thread_start("worker", help, &task);
    take_pieces(&task, 0);
    while (started)
        pthread_join(helpers[--started], NULL);
}
