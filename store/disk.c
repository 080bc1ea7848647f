/* Keeps a store in a state directory. */
#include "store/store.h"

#include "cs/alloc.h"
#include "cs/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- The SQLite file ---- */

enum outcome {
    FILE_OK,
    FILE_FAILED,  /* the disk's fault; it may work later */
    FILE_DAMAGED, /* or it is not ours at all */
    FILE_TOO_NEW,
};

enum {
    APPLICATION_ID = 0x666d7374, /* "fmst" */
};

/* Step n turns schema version n into n + 1. Released steps never change. */
static const char *const migrations[] = {
    "CREATE TABLE records (kind INTEGER NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL,"
    " PRIMARY KEY (kind, key)) WITHOUT ROWID",
};

enum statement {
    LIST,
    PUT,
    REMOVE,
    CLEAR,
    STATEMENTS,
};

/* Kinds that a later version has added are left as they are. */
static const char *const statements[STATEMENTS] = {
    [LIST] = "SELECT kind, key, value FROM records",
    [PUT] = "INSERT OR REPLACE INTO records (kind, key, value) VALUES (?, ?, ?)",
    [REMOVE] = "DELETE FROM records WHERE kind = ? AND key = ?",
    [CLEAR] = "DELETE FROM records WHERE kind < ?",
};

struct store_file {
    sqlite3 *database;
    sqlite3_stmt *statements[STATEMENTS];
    bool is_sound; /* the last thing that it did was a write that worked */
};

static enum outcome judge(const struct store_file *file, int result, struct cs_error *error)
{
    if (result == SQLITE_OK)
        return FILE_OK;

    int cause = result == SQLITE_IOERR ? sqlite3_system_errno(file->database) : 0;
    cs_fail(error, "%s", cause ? strerror(cause) : sqlite3_errstr(result));
    if (result == SQLITE_ERROR)
        cs_fail(error, "its tables are not as they should be");
    /* The statements are fixed, so an error in one means that the tables are not ours. */
    return result == SQLITE_CORRUPT || result == SQLITE_NOTADB || result == SQLITE_ERROR ||
                   result == SQLITE_CONSTRAINT
               ? FILE_DAMAGED
               : FILE_FAILED;
}

static int execute(struct store_file *file, const char *sql)
{
    return sqlite3_exec(file->database, sql, NULL, NULL, NULL);
}

static int ask_number(struct store_file *file, const char *sql, int *number)
{
    sqlite3_stmt *statement;
    int result = sqlite3_prepare_v2(file->database, sql, -1, &statement, NULL);

    if (result != SQLITE_OK)
        return result;
    *number = sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int(statement, 0) : 0;
    return sqlite3_finalize(statement);
}

static int migrate(struct store_file *file, int version)
{
    int result = SQLITE_OK;

    for (; result == SQLITE_OK && version < (int)CS_COUNT(migrations); version++) {
        char *sql =
            cs_format("BEGIN; %s; PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                      migrations[version], APPLICATION_ID, version + 1);

        result = execute(file, sql);
        free(sql);
    }
    return result;
}

/* Nothing is written before the file is known to be ours. */
static enum outcome identify(struct store_file *file, int *version, struct cs_error *error)
{
    int owner = 0;
    int tables = 0;
    int sound = 0;
    /* Locked for good, the log needs no shared memory, which a full disk or NFS cannot give. */
    int result = execute(file, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA trusted_schema = OFF");

    if (result == SQLITE_OK)
        result = ask_number(file, "PRAGMA application_id", &owner);
    if (result == SQLITE_OK)
        result = ask_number(file, "PRAGMA user_version", version);
    if (result == SQLITE_OK && owner == APPLICATION_ID && *version > (int)CS_COUNT(migrations)) {
        cs_fail(error, "a later fm wrote it, in format %d; this one knows format %zu", *version,
                CS_COUNT(migrations));
        return FILE_TOO_NEW;
    }
    if (result == SQLITE_OK)
        result = ask_number(file, "SELECT count(*) FROM sqlite_master", &tables);
    if (result == SQLITE_OK)
        result = ask_number(file, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)", &sound);
    if (result != SQLITE_OK || !sound)
        return judge(file, result == SQLITE_OK ? SQLITE_CORRUPT : result, error);
    if (*version < 0 || (owner != APPLICATION_ID && (owner || *version || tables))) {
        cs_fail(error, "it is another program's database");
        return FILE_DAMAGED;
    }
    return FILE_OK;
}

static enum outcome prepare(struct store_file *file, struct cs_error *error)
{
    int version = 0;
    enum outcome outcome = identify(file, &version, error);

    if (outcome != FILE_OK)
        return outcome;

    /* All records are in memory, so the file is read only once and needs little cache. */
    int result = execute(file, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                               "PRAGMA journal_size_limit = 4194304; PRAGMA secure_delete = ON;"
                               "PRAGMA cache_size = -512");
    if (result == SQLITE_OK)
        result = migrate(file, version);
    for (size_t i = 0; result == SQLITE_OK && i < STATEMENTS; i++)
        result = sqlite3_prepare_v2(file->database, statements[i], -1, &file->statements[i], NULL);
    return judge(file, result, error);
}

/* Accepts one that is not open. */
static void store_file_close(struct store_file *file)
{
    for (size_t i = 0; i < STATEMENTS; i++)
        sqlite3_finalize(file->statements[i]);
    /* A clean stop leaves one file, but a damaged one is kept as it was found. */
    if (file->database)
        sqlite3_db_config(file->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, !file->is_sound, NULL);
    sqlite3_close(file->database);
    *file = (struct store_file){0};
}

/* Makes the file, or brings its schema up to date. Close it also on failure. */
static enum outcome store_file_open(struct store_file *file, const char *path,
                                    struct cs_error *error)
{
    /* It holds keys. SQLite gives its log the same permissions. */
    int made = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, S_IRUSR | S_IWUSR);

    if (made < 0) {
        cs_fail(error, "%s", strerror(errno));
        return FILE_FAILED;
    }
    close(made);

    int result = sqlite3_open_v2(path, &file->database, SQLITE_OPEN_READWRITE, NULL);
    return result == SQLITE_OK ? prepare(file, error) : judge(file, result, error);
}

static struct store_bytes column_bytes(sqlite3_stmt *row, int column)
{
    const void *data = sqlite3_column_blob(row, column);

    return (struct store_bytes){data, (size_t)sqlite3_column_bytes(row, column)};
}

/* Puts the records into 'store'; on failure, those that came before it. */
static enum outcome store_file_load(struct store_file *file, struct store *store,
                                    struct cs_error *error)
{
    sqlite3_stmt *row = file->statements[LIST];

    while (sqlite3_step(row) == SQLITE_ROW) {
        sqlite3_int64 kind = sqlite3_column_int64(row, 0);

        if (kind >= 0 && kind < STORE_KINDS)
            store_put(store, (enum store_kind)kind, column_bytes(row, 1), column_bytes(row, 2));
    }
    return judge(file, sqlite3_reset(row), error);
}

/* In a URI, any byte may be escaped. */
static char *uri_of(const char *path, const char *parameters)
{
    char *uri;
    size_t size;
    FILE *out = cs_stream_open(&uri, &size);

    fputs("file:", out);
    for (; *path; path++)
        fprintf(out, "%%%02x", (unsigned char)*path);
    fprintf(out, "?%s", parameters);
    cs_stream_close(out);
    return uri;
}

/* The same from a file that cannot be opened for writing, and that nobody else has open. */
static enum outcome store_file_salvage(const char *path, struct store *store,
                                       struct cs_error *error)
{
    char *log = cs_format("%s-wal", path);
    /* SQLite would make a missing log, and reads one that is there only if it can lock the file. */
    char *uri = uri_of(path, access(log, F_OK) == 0 ? "vfs=unix-none" : "immutable=1");
    struct store_file file = {0};
    int version = 0;
    int result = sqlite3_open_v2(uri, &file.database, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL);
    enum outcome outcome = result == SQLITE_OK ? identify(&file, &version, error) : FILE_FAILED;

    if (outcome == FILE_OK &&
        (version != (int)CS_COUNT(migrations) ||
         sqlite3_prepare_v2(file.database, statements[LIST], -1, &file.statements[LIST], NULL)))
        outcome = FILE_FAILED;
    if (outcome == FILE_OK)
        outcome = store_file_load(&file, store, error);
    store_file_close(&file);
    free(uri);
    free(log);
    return outcome;
}

static int run_statement(sqlite3_stmt *statement)
{
    sqlite3_step(statement);
    return sqlite3_reset(statement);
}

static int write_change(struct store_file *file, const struct store_change *change)
{
    sqlite3_stmt *statement = file->statements[change->removed ? REMOVE : PUT];

    sqlite3_bind_int(statement, 1, (int)change->kind);
    sqlite3_bind_blob(statement, 2, change->key, (int)change->key_size, SQLITE_STATIC);
    if (!change->removed)
        sqlite3_bind_blob(statement, 3, change->value, (int)change->value_size, SQLITE_STATIC);
    return run_statement(statement);
}

/* Writes what waits, in one transaction. With 'afresh', that replaces all that was there.
 * After a failure the file can only be closed. */
static enum outcome store_file_write(struct store_file *file, struct store_follower *changes,
                                     bool afresh, struct cs_error *error)
{
    struct store_change change;
    int result = execute(file, "BEGIN");

    if (result == SQLITE_OK && afresh) {
        sqlite3_bind_int(file->statements[CLEAR], 1, STORE_KINDS);
        result = run_statement(file->statements[CLEAR]);
    }
    /* Only those that wait now, so that a storm of changes cannot keep it from committing. */
    for (size_t left = store_waiting(changes);
         left && result == SQLITE_OK && store_take(changes, &change); left--)
        result = write_change(file, &change);
    if (result == SQLITE_OK)
        result = execute(file, "COMMIT");
    file->is_sound = result == SQLITE_OK;
    return judge(file, result, error);
}

/* ---- The directory, and the thread that writes ---- */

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

    struct store_file file; /* has no database while it cannot be written */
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
    store_file_close(&disk->file);
    disk->changes = NULL;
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
static enum outcome read_file(struct store_disk *disk, struct cs_error *error)
{
    struct store *found = store_create();
    enum outcome outcome = disk->file.database ? store_file_load(&disk->file, found, error)
                                               : store_file_salvage(disk->path, found, error);
    struct store_follower *records = store_follow(found, disk->kinds_to_read, disk->wakeup);
    struct store_change change;

    disk->has_been_read = outcome == FILE_OK;
    while (disk->has_been_read && store_take(records, &change))
        add_if_missing(disk->store, &change);
    store_unfollow(records);
    store_destroy(found);
    return outcome;
}

static enum outcome open_file(struct store_disk *disk, struct cs_error *error)
{
    int cause = lock_directory(disk);

    if (cause) {
        cs_fail(error, "%s", cause == EWOULDBLOCK ? "another fm uses it" : strerror(cause));
        return FILE_FAILED;
    }

    enum outcome outcome = store_file_open(&disk->file, disk->path, error);
    if (outcome == FILE_OK && !disk->has_been_read)
        outcome = read_file(disk, error);
    if (outcome == FILE_OK)
        disk->changes = store_follow(disk->store, STORE_ALL, disk->wakeup);
    disk->afresh = true;
    return outcome;
}

static enum outcome write_changes(struct store_disk *disk, struct cs_error *error)
{
    uint64_t mark = store_mark(disk->store);
    enum outcome outcome = store_file_write(&disk->file, disk->changes, disk->afresh, error);

    if (outcome == FILE_OK) {
        disk->afresh = false;
        store_set_saved(disk->store, mark, STORE_SAVING);
        set_trouble(disk, NULL);
    }
    return outcome;
}

/* A damaged file is set aside, and a new one opened. */
static enum outcome attempt(struct store_disk *disk,
                            enum outcome (*step)(struct store_disk *, struct cs_error *))
{
    struct cs_error error;
    enum outcome outcome = step(disk, &error);

    if (outcome == FILE_DAMAGED) {
        close_file(disk);
        set_aside(disk, &error);
        outcome = open_file(disk, &error);
    }
    if (outcome == FILE_OK)
        return outcome;
    close_file(disk);
    if (outcome != FILE_TOO_NEW || disk->kinds_to_read != STORE_ALL)
        set_trouble(disk, error.message);
    store_set_saved(disk->store, 0, STORE_UNSAVED);
    return outcome;
}

/* A write may take changes that came after its mark. It takes another to say that they are safe. */
static bool has_work(struct store_disk *disk)
{
    return !disk->file.database || disk->afresh || store_waiting(disk->changes) ||
           store_durability(disk->store, store_mark(disk->store)) != STORE_SAVED;
}

static bool save(struct store_disk *disk)
{
    return (disk->file.database || attempt(disk, open_file) == FILE_OK) &&
           attempt(disk, write_changes) == FILE_OK;
}

static cs_time run(void *self, cs_time now)
{
    struct store_disk *disk = self;

    /* A disk that fails is left its longer rest. */
    if (store_take_hurry(disk->store) && disk->next_write <= now + WRITE_INTERVAL)
        disk->next_write = now;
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

    enum outcome outcome = attempt(disk, open_file);
    struct cs_error cause;
    if (outcome == FILE_OK) {
        store_set_saved(store, 0, STORE_SAVING);
    } else if (!disk->has_been_read && read_file(disk, &cause) == FILE_TOO_NEW) {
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
