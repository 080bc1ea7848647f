#include "store/disk.h"

#include "cs/alloc.h"
#include "cs/thread.h"
#include "store/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Changes that come within this time share one transaction. */
#define WRITE_INTERVAL (50 * CS_MS)
#define RETRY_INTERVAL (5 * CS_SECOND)

/* What is still true when a file can be read only after fm has been at work without it. */
#define LASTING_KINDS                                                                \
    (STORE_BIT(STORE_LEASE) | STORE_BIT(STORE_SEALED_KEYS) | STORE_BIT(STORE_KEYS) | \
     STORE_BIT(STORE_EVENT))

enum {
    NO_LOCK = -1,
    MOST_KEPT = 9, /* bad files; after that, the last place is used again */
};

struct store_disk {
    struct store *store;
    const struct cs_log *log;
    char *directory, *path;
    int lock_file;
    struct cs_wakeup *wakeup;
    struct cs_driver *driver;

    struct store_file *file; /* NULL while it cannot be written */
    struct store_follower *changes;
    bool has_been_read;
    unsigned kinds_to_read;
    bool afresh; /* the file may differ from the store by more than 'changes' */
    cs_time next_write;

    pthread_mutex_t lock; /* guards 'trouble' */
    struct cs_error trouble;
};

/* Whether that worked shows when the directory is used. */
static void make_parents(const char *directory)
{
    char *path = cs_strdup(directory);

    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        if (slash[strspn(slash + 1, "/") + 1])
            mkdir(path, S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH);
        *slash = '/';
    }
    free(path);
}

/* Returns 0 or an errno. The kernel lets go of the lock however the process ends. */
static int lock_directory(struct store_disk *disk)
{
    if (disk->lock_file != NO_LOCK)
        return 0;
    make_parents(disk->directory);
    if (mkdir(disk->directory, S_IRWXU) != 0 && errno != EEXIST)
        return errno;

    char *path = cs_format("%s/state.lock", disk->directory);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0 && (errno == EROFS || errno == EACCES) && access(path, F_OK) == 0)
        file = open(path, O_RDONLY | O_CLOEXEC);

    int cause = file < 0 || flock(file, LOCK_EX | LOCK_NB) != 0 ? errno : 0;

    if (!cause)
        disk->lock_file = file;
    else if (file >= 0)
        close(file);
    free(path);
    return cause;
}

static void set_trouble(struct store_disk *disk, const char *cause)
{
    struct cs_error trouble = {0};

    if (cause)
        cs_fail(&trouble, "state is not being saved in %s: %s", disk->directory, cause);
    if (cause && !disk->trouble.message[0])
        cs_log(disk->log, CS_LOG_WARNING, "%s; fm keeps it in memory, and tries again",
               trouble.message);
    else if (!cause && disk->trouble.message[0])
        cs_log(disk->log, CS_LOG_INFO, "state is being saved in %s again", disk->directory);
    pthread_mutex_lock(&disk->lock);
    disk->trouble = trouble;
    pthread_mutex_unlock(&disk->lock);
}

static void close_file(struct store_disk *disk)
{
    store_unfollow(disk->changes);
    store_file_close(disk->file);
    disk->changes = NULL;
    disk->file = NULL;
}

static char *place_for_bad_file(const struct store_disk *disk)
{
    for (unsigned number = 1;; number++) {
        char *path = cs_format("%s.bad%u", disk->path, number);

        if (number == MOST_KEPT || access(path, F_OK) != 0)
            return path;
        free(path);
    }
}

static void set_aside(struct store_disk *disk, const struct cs_error *why)
{
    char *kept = place_for_bad_file(disk);
    char *log = cs_format("%s-wal", disk->path);
    char *kept_log = cs_format("%s-wal", kept);

    if (rename(disk->path, kept) == 0) {
        if (rename(log, kept_log) != 0)
            unlink(kept_log);
        cs_log(disk->log, CS_LOG_WARNING,
               "%s cannot be used: %s; it is kept as %s, and the state is rebuilt from the fabric",
               disk->path, why->message, kept);
    }
    free(kept_log);
    free(log);
    free(kept);
}

static void add_if_missing(struct store *store, const struct store_change *change)
{
    struct store_bytes key = {change->key, change->key_size};

    if (!store_get(store, change->kind, key, NULL, 0))
        store_put(store, change->kind, key,
                  (struct store_bytes){change->value, change->value_size});
}

/* All or nothing. It only fills the gaps, as the store may be in use already. */
static enum store_file_outcome read_file(struct store_disk *disk, struct cs_error *error)
{
    struct store *found = store_create();
    enum store_file_outcome outcome = disk->file ? store_file_load(disk->file, found, error)
                                                 : store_file_salvage(disk->path, found, error);
    struct store_follower *records = store_follow(found, disk->kinds_to_read, disk->wakeup);
    struct store_change change;

    disk->has_been_read = outcome == STORE_FILE_OK;
    while (disk->has_been_read && store_take(records, &change))
        add_if_missing(disk->store, &change);
    store_unfollow(records);
    store_destroy(found);
    return outcome;
}

static enum store_file_outcome open_file(struct store_disk *disk, struct cs_error *error)
{
    int cause = lock_directory(disk);

    if (cause) {
        cs_fail(error, "%s", cause == EWOULDBLOCK ? "another fm uses it" : strerror(cause));
        return STORE_FILE_FAILED;
    }

    enum store_file_outcome outcome = store_file_open(disk->path, &disk->file, error);
    if (outcome == STORE_FILE_OK && !disk->has_been_read)
        outcome = read_file(disk, error);
    if (outcome == STORE_FILE_OK)
        disk->changes = store_follow(disk->store, STORE_ALL, disk->wakeup);
    disk->afresh = true;
    return outcome;
}

static enum store_file_outcome write_changes(struct store_disk *disk, struct cs_error *error)
{
    uint64_t mark = store_mark(disk->store);
    enum store_file_outcome outcome =
        store_file_write(disk->file, disk->changes, disk->afresh, error);

    if (outcome == STORE_FILE_OK) {
        disk->afresh = false;
        store_set_saved(disk->store, mark, STORE_SAVING);
        set_trouble(disk, NULL);
    }
    return outcome;
}

typedef enum store_file_outcome disk_step(struct store_disk *disk, struct cs_error *error);

/* A damaged file is set aside, and a new one opened. */
static enum store_file_outcome attempt(struct store_disk *disk, disk_step *step)
{
    struct cs_error error;
    enum store_file_outcome outcome = step(disk, &error);

    if (outcome == STORE_FILE_DAMAGED) {
        close_file(disk);
        set_aside(disk, &error);
        outcome = open_file(disk, &error);
    }
    if (outcome == STORE_FILE_OK)
        return outcome;
    close_file(disk);
    if (outcome != STORE_FILE_TOO_NEW || disk->kinds_to_read != STORE_ALL)
        set_trouble(disk, error.message);
    store_set_saved(disk->store, 0, STORE_UNSAVED);
    return outcome;
}

/* A write may take changes that came after its mark. It takes another to say that they are safe. */
static bool has_work(struct store_disk *disk)
{
    return !disk->file || disk->afresh || store_waiting(disk->changes) ||
           store_durability(disk->store, store_mark(disk->store)) != STORE_SAVED;
}

static bool save(struct store_disk *disk)
{
    return (disk->file || attempt(disk, open_file) == STORE_FILE_OK) &&
           attempt(disk, write_changes) == STORE_FILE_OK;
}

static cs_time run(void *self, cs_time now)
{
    struct store_disk *disk = self;

    if (!has_work(disk))
        return CS_NEVER;
    if (disk->next_write <= now)
        disk->next_write = now + (save(disk) ? WRITE_INTERVAL : RETRY_INTERVAL);
    return disk->next_write;
}

static void free_disk(struct store_disk *disk)
{
    close_file(disk);
    if (disk->lock_file != NO_LOCK)
        close(disk->lock_file);
    cs_wakeup_destroy(disk->wakeup);
    pthread_mutex_destroy(&disk->lock);
    free(disk->path);
    free(disk->directory);
    free(disk);
}

struct store_disk *store_disk_open(struct store *store, const char *directory,
                                   const struct cs_log *log, struct cs_error *error)
{
    struct store_disk *disk = cs_alloc(1, sizeof(*disk));

    disk->store = store;
    disk->log = log;
    disk->directory = cs_strdup(directory);
    disk->path = cs_format("%s/state.db", directory);
    disk->lock_file = NO_LOCK;
    disk->wakeup = cs_wakeup_create();
    pthread_mutex_init(&disk->lock, NULL);
    if (lock_directory(disk) == EWOULDBLOCK) {
        cs_fail(error, "another fm keeps its state in %s; give each its own --state-dir",
                directory);
        free_disk(disk);
        return NULL;
    }
    disk->kinds_to_read = STORE_ALL;

    enum store_file_outcome outcome = attempt(disk, open_file);
    struct cs_error cause;
    if (outcome == STORE_FILE_OK) {
        store_set_saved(store, 0, STORE_SAVING);
    } else if (!disk->has_been_read && read_file(disk, &cause) == STORE_FILE_TOO_NEW) {
        cs_fail(error,
                "%s is left as it is: %s. Install that fm again, or move the file away to start "
                "without its LIDs, holds, keys and registrations",
                disk->path, cause.message);
        free_disk(disk);
        return NULL;
    }
    disk->kinds_to_read = LASTING_KINDS;
    disk->driver = cs_driver_start(
        (struct cs_machine){.name = "store", .wakeup = disk->wakeup, .run = run, .self = disk});
    return disk;
}

void store_disk_close(struct store_disk *disk)
{
    if (!disk)
        return;
    cs_driver_stop(disk->driver);
    if (has_work(disk))
        save(disk);
    store_set_saved(disk->store, 0, STORE_UNSAVED);
    free_disk(disk);
}

bool store_disk_is_sound(struct store_disk *disk, struct cs_error *trouble)
{
    pthread_mutex_lock(&disk->lock);
    *trouble = disk->trouble;
    pthread_mutex_unlock(&disk->lock);
    return !trouble->message[0];
}
