#include "store/file.h"

#include "cs/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

static enum store_file_outcome judge(const struct store_file *file, int result,
                                     struct cs_error *error)
{
    if (result == SQLITE_OK)
        return STORE_FILE_OK;

    int cause = result == SQLITE_IOERR ? sqlite3_system_errno(file->database) : 0;
    cs_fail(error, "%s", cause ? strerror(cause) : sqlite3_errstr(result));
    if (result == SQLITE_ERROR)
        cs_fail(error, "its tables are not as they should be");
    /* The statements are fixed, so an error in one means that the tables are not ours. */
    return result == SQLITE_CORRUPT || result == SQLITE_NOTADB || result == SQLITE_ERROR ||
                   result == SQLITE_CONSTRAINT
               ? STORE_FILE_DAMAGED
               : STORE_FILE_FAILED;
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
static enum store_file_outcome identify(struct store_file *file, int *version,
                                        struct cs_error *error)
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
        return STORE_FILE_TOO_NEW;
    }
    if (result == SQLITE_OK)
        result = ask_number(file, "SELECT count(*) FROM sqlite_master", &tables);
    if (result == SQLITE_OK)
        result = ask_number(file, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)", &sound);
    if (result != SQLITE_OK || !sound)
        return judge(file, result == SQLITE_OK ? SQLITE_CORRUPT : result, error);
    if (*version < 0 || (owner != APPLICATION_ID && (owner || *version || tables))) {
        cs_fail(error, "it is another program's database");
        return STORE_FILE_DAMAGED;
    }
    return STORE_FILE_OK;
}

static enum store_file_outcome prepare(struct store_file *file, struct cs_error *error)
{
    int version = 0;
    enum store_file_outcome outcome = identify(file, &version, error);

    if (outcome != STORE_FILE_OK)
        return outcome;

    int result = execute(file, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                               "PRAGMA journal_size_limit = 4194304; PRAGMA secure_delete = ON");
    if (result == SQLITE_OK)
        result = migrate(file, version);
    for (size_t i = 0; result == SQLITE_OK && i < STATEMENTS; i++)
        result = sqlite3_prepare_v2(file->database, statements[i], -1, &file->statements[i], NULL);
    return judge(file, result, error);
}

enum store_file_outcome store_file_open(const char *path, struct store_file **opened,
                                        struct cs_error *error)
{
    /* It holds keys. SQLite gives its log the same permissions. */
    int made = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, S_IRUSR | S_IWUSR);

    *opened = NULL;
    if (made < 0) {
        cs_fail(error, "%s", strerror(errno));
        return STORE_FILE_FAILED;
    }
    close(made);

    struct store_file *file = cs_alloc(1, sizeof(*file));
    enum store_file_outcome outcome =
        judge(file, sqlite3_open_v2(path, &file->database, SQLITE_OPEN_READWRITE, NULL), error);

    if (outcome == STORE_FILE_OK)
        outcome = prepare(file, error);
    if (outcome == STORE_FILE_OK)
        *opened = file;
    else
        store_file_close(file);
    return outcome;
}

void store_file_close(struct store_file *file)
{
    if (!file)
        return;
    for (size_t i = 0; i < STATEMENTS; i++)
        sqlite3_finalize(file->statements[i]);
    /* A clean stop leaves one file, but a damaged one is kept as it was found. */
    if (file->database)
        sqlite3_db_config(file->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, !file->is_sound, NULL);
    sqlite3_close(file->database);
    free(file);
}

static struct store_bytes column_bytes(sqlite3_stmt *row, int column)
{
    const void *data = sqlite3_column_blob(row, column);

    return (struct store_bytes){data, (size_t)sqlite3_column_bytes(row, column)};
}

enum store_file_outcome store_file_load(struct store_file *file, struct store *store,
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
    char *uri = cs_strdup("file:");

    for (const char *at = path; *at; at++) {
        char *longer = cs_format("%s%%%02x", uri, (unsigned char)*at);

        free(uri);
        uri = longer;
    }

    char *whole = cs_format("%s?%s", uri, parameters);
    free(uri);
    return whole;
}

enum store_file_outcome store_file_salvage(const char *path, struct store *store,
                                           struct cs_error *error)
{
    char *log = cs_format("%s-wal", path);
    /* SQLite would make a missing log, and reads one that is there only if it can lock the file. */
    char *uri = uri_of(path, access(log, F_OK) == 0 ? "vfs=unix-none" : "immutable=1");
    struct store_file *file = cs_alloc(1, sizeof(*file));
    int version = 0;
    int result =
        sqlite3_open_v2(uri, &file->database, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL);
    enum store_file_outcome outcome =
        result == SQLITE_OK ? identify(file, &version, error) : STORE_FILE_FAILED;

    if (outcome == STORE_FILE_OK &&
        (version != (int)CS_COUNT(migrations) ||
         sqlite3_prepare_v2(file->database, statements[LIST], -1, &file->statements[LIST], NULL)))
        outcome = STORE_FILE_FAILED;
    if (outcome == STORE_FILE_OK)
        outcome = store_file_load(file, store, error);
    store_file_close(file);
    free(uri);
    free(log);
    return outcome;
}

static int run(sqlite3_stmt *statement)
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
    return run(statement);
}

enum store_file_outcome store_file_write(struct store_file *file, struct store_follower *changes,
                                         bool afresh, struct cs_error *error)
{
    struct store_change change;
    int result = execute(file, "BEGIN");

    if (result == SQLITE_OK && afresh) {
        sqlite3_bind_int(file->statements[CLEAR], 1, STORE_KINDS);
        result = run(file->statements[CLEAR]);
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
