/* The store, its file, and what happens to them on a bad day. */
#include "cs/random.h"
#include "store/store.h"
#include "tests/support/testing.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    KEYS = 40,
    NOBODY = 65534,
    PATIENCE_SECONDS = 120,
};

struct place {
    char *directory, *file;
    struct cs_log log;
    _Atomic unsigned warnings;
    struct store *store;
    struct store_disk *disk;
};

static void count_warning(void *place, enum cs_log_level level, const char *line)
{
    (void)line;
    ((struct place *)place)->warnings += level == CS_LOG_WARNING;
}

static int make_place(void **state)
{
    struct place *place = *state = cs_alloc(1, sizeof(*place));
    const char *temporary = getenv("TMPDIR");

    place->directory = cs_format("%s/fm-store-XXXXXX", temporary ? temporary : "/tmp");
    if (!mkdtemp(place->directory))
        return 1;
    place->file = cs_format("%s/state.db", place->directory);
    place->log = (struct cs_log){.level = CS_LOG_INFO, .write = count_warning, .sink = place};
    return 0;
}

static void shut(struct place *place)
{
    store_disk_close(place->disk);
    if (place->store)
        store_destroy(place->store);
    place->disk = NULL;
    place->store = NULL;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int clear_place(void **state)
{
    struct place *place = *state;

    shut(place);

    int result = nftw(place->directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    free(place->file);
    free(place->directory);
    free(place);
    return result;
}

static void reopen(struct place *place)
{
    struct cs_error error;

    shut(place);
    place->store = store_create();
    place->disk = store_disk_open(place->store, place->directory, &place->log, &error);
    assert_non_null(place->disk);
}

static void put(struct store *store, uint32_t key, uint32_t value)
{
    assert_true(store_put(store, STORE_HOLD, STORE_BYTES(key), STORE_BYTES(value)));
}

/* 0 if there is none. */
static uint32_t get(struct store *store, uint32_t key)
{
    uint32_t value = 0;

    store_get(store, STORE_HOLD, STORE_BYTES(key), &value, sizeof(value));
    return value;
}

static void await_safety(struct store *store, enum store_durability wanted)
{
    cs_time deadline = cs_now() + PATIENCE_SECONDS * CS_SECOND;
    uint64_t mark = store_mark(store);

    while (store_durability(store, mark) != wanted) {
        assert_true(cs_now() < deadline);
        usleep(1000);
    }
}

static void execute(const struct place *place, const char *sql)
{
    sqlite3 *database;

    assert_int_equal(sqlite3_open(place->file, &database), SQLITE_OK);
    assert_int_equal(sqlite3_exec(database, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);
}

static bool exists(const struct place *place, const char *name)
{
    char *path = cs_format("%s/%s", place->directory, name);
    bool is_there = access(path, F_OK) == 0;

    free(path);
    return is_there;
}

static bool follow_one(struct store_follower *follower, uint32_t *copy)
{
    struct store_change change;
    uint32_t key;

    if (!store_take(follower, &change))
        return false;
    memcpy(&key, change.key, sizeof(key));
    copy[key] = 0;
    if (!change.removed)
        memcpy(&copy[key], change.value, sizeof(*copy));
    return true;
}

static void a_follower_ends_with_what_the_store_has(void **state)
{
    struct cs_wakeup *wakeup = cs_wakeup_create();

    (void)state;
    for (uint64_t seed = 0; seed < 50; seed++) {
        struct cs_random random = {seed};
        struct store *store = store_create();
        struct store_follower *idle = store_follow(store, STORE_ALL, wakeup);
        struct store_follower *follower = NULL;
        uint32_t truth[KEYS] = {0};
        uint32_t copy[KEYS] = {0};

        for (uint32_t step = 1; step < 1000; step++) {
            uint32_t key = (uint32_t)cs_random_below(&random, KEYS);

            truth[key] = cs_random_below(&random, 3) ? step : 0;
            if (truth[key])
                put(store, key, step);
            else
                store_remove(store, STORE_HOLD, STORE_BYTES(key));
            if (step == 100)
                follower = store_follow(store, STORE_BIT(STORE_HOLD), wakeup);
            if (follower && cs_random_below(&random, 2))
                follow_one(follower, copy);
        }
        assert_in_range(store_waiting(idle), 1, KEYS);
        while (follow_one(follower, copy))
            continue;
        assert_memory_equal(copy, truth, sizeof(truth));
        for (uint32_t key = 0; key < KEYS; key++)
            assert_int_equal(get(store, key), truth[key]);
        store_unfollow(follower);
        store_unfollow(idle);
        store_destroy(store);
    }
    cs_wakeup_destroy(wakeup);
}

static void sizes_are_bounded_and_a_kind_can_be_replaced(void **state)
{
    static const uint8_t large[STORE_LONGEST_VALUE + 1];
    struct store *store = store_create();
    struct store_bytes one = {large, 1};

    (void)state;
    assert_false(store_put(store, STORE_HOLD, one, STORE_BYTES(large)));
    assert_false(store_put(store, STORE_HOLD, (struct store_bytes){large, 0}, one));
    assert_false(
        store_put(store, STORE_HOLD, (struct store_bytes){large, STORE_LONGEST_KEY + 1}, one));
    put(store, 1, 1);
    put(store, 2, 2);

    uint64_t version = store_version(store, STORE_HOLD);
    uint64_t mark = store_mark(store);
    put(store, 2, 2);
    assert_int_equal(store_version(store, STORE_HOLD), version);
    store_remove_older(store, STORE_ALL, mark);
    assert_int_equal(store_count(store, STORE_HOLD), 1);
    assert_int_equal(get(store, 2), 2);
    assert_int_equal(store_durability(store, mark), STORE_UNSAVED);
    store_destroy(store);
}

static void a_directory_keeps_its_records_for_one_owner(void **state)
{
    struct place *place = *state;
    struct store *second = store_create();
    struct cs_error error;
    struct stat status;

    reopen(place);
    put(place->store, 1, 10);
    put(place->store, 2, 20);
    await_safety(place->store, STORE_SAVED);
    store_remove(place->store, STORE_HOLD, STORE_BYTES((uint32_t){1}));
    assert_null(store_disk_open(second, place->directory, &place->log, &error));
    assert_contains(error.message, "--state-dir");
    store_destroy(second);
    shut(place);
    assert_false(exists(place, "state.db-wal"));

    /* What a later version may add is neither read nor lost. */
    execute(place, "INSERT INTO records VALUES (200, x'01', x'02'), (6, x'', x''), (-1, 5, 'x')");
    reopen(place);
    assert_int_equal(store_count(place->store, STORE_HOLD), 1);
    assert_int_equal(get(place->store, 2), 20);
    shut(place);
    execute(place, "CREATE TABLE proof (n CHECK (n = 1));"
                   "INSERT INTO proof SELECT count(*) FROM records WHERE kind = 200");
    assert_int_equal(stat(place->file, &status), 0);
    assert_int_equal(status.st_mode & (S_IRWXG | S_IRWXO), 0);
    assert_int_equal(place->warnings, 0);
}

static void a_burst_that_a_write_cuts_into_is_said_to_be_saved(void **state)
{
    struct place *place = *state;

    for (uint32_t round = 1; round <= 10; round++) {
        reopen(place);
        for (uint32_t key = 0; key < 50 * round; key++)
            put(place->store, key, round);
        await_safety(place->store, STORE_SAVED);
    }
}

static _Noreturn void write_for_ever(struct place *place, int saved)
{
    reopen(place);
    for (uint32_t round = get(place->store, KEYS) + 1;; round++) {
        for (uint32_t key = 0; key <= KEYS; key++)
            put(place->store, key, round);
        await_safety(place->store, STORE_SAVED);
        if (write(saved, &round, sizeof(round)) < 0)
            _exit(1);
    }
}

static void what_was_saved_survives_sigkill_at_any_point(void **state)
{
    struct place *place = *state;
    struct cs_random random = {1};
    uint32_t promised = 0;

    for (unsigned kills = 0; kills < 24; kills++) {
        int ends[2];
        uint32_t round;

        assert_int_equal(pipe(ends), 0);

        pid_t child = fork();
        if (child == 0)
            write_for_ever(place, ends[1]);
        close(ends[1]);
        /* The first ones strike while the file is being made or read. */
        if (kills >= 12)
            assert_int_equal(read(ends[0], &promised, sizeof(promised)), sizeof(promised));
        usleep((useconds_t)cs_random_below(&random, kills < 12 ? 1000 * (kills + 1) : 60000));
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        while (read(ends[0], &round, sizeof(round)) == sizeof(round))
            promised = round;
        close(ends[0]);
        reopen(place);
        for (uint32_t key = 0; key <= KEYS; key++)
            assert_true(get(place->store, key) >= promised);
        shut(place);
    }
    assert_int_equal(place->warnings, 0);
}

static void overwrite(const struct place *place, off_t offset)
{
    uint8_t junk[512];
    int file = open(place->file, O_WRONLY | O_CLOEXEC);

    memset(junk, 0x5a, sizeof(junk));
    assert_int_equal(pwrite(file, junk, sizeof(junk), offset), sizeof(junk));
    close(file);
}

static void a_file_of_a_later_fm_is_refused_and_left_whole(void **state)
{
    struct place *place = *state;
    struct cs_error error;

    reopen(place);
    put(place->store, 1, 2);
    shut(place);
    execute(place, "PRAGMA user_version = 99; ALTER TABLE records RENAME TO others");
    place->store = store_create();
    assert_null(store_disk_open(place->store, place->directory, &place->log, &error));
    assert_contains(error.message, "a later fm wrote it, in format 99");
    assert_false(exists(place, "state.db.bad1"));

    execute(place, "PRAGMA user_version = 1; ALTER TABLE others RENAME TO records");
    reopen(place);
    assert_int_equal(get(place->store, 1), 2);
}

static void a_bad_file_is_kept_and_replaced(void **state)
{
    static const char *const spoilers[] = {"PRAGMA user_version = -1", "PRAGMA application_id = 5",
                                           "DROP TABLE records"};
    struct place *place = *state;

    for (unsigned way = 0; way < CS_COUNT(spoilers) + 3; way++) {
        reopen(place);
        for (uint32_t key = 0; key < 1000; key++)
            put(place->store, key, 1);
        shut(place);
        execute(place, way < CS_COUNT(spoilers) ? spoilers[way] : "VACUUM");
        if (way == CS_COUNT(spoilers))
            assert_int_equal(truncate(place->file, 6000), 0);
        else if (way > CS_COUNT(spoilers))
            overwrite(place, way % 2 ? 0 : 8192);
        reopen(place);

        char *kept = cs_format("state.db.bad%u", way + 1);
        assert_true(exists(place, kept));
        free(kept);
        assert_int_equal(place->warnings, way + 1);
        assert_int_equal(store_count(place->store, STORE_HOLD), 0);
        put(place->store, 1, 2);
        reopen(place);
        assert_int_equal(get(place->store, 1), 2);
    }
}

static void a_full_disk_is_said_once_and_loses_nothing(void **state)
{
    struct place *place = *state;
    struct cs_error trouble;
    struct rlimit usual;

    reopen(place);
    put(place->store, 0, 7);
    await_safety(place->store, STORE_SAVED);
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){32768, usual.rlim_max});
    for (uint32_t key = 1; key < 10000; key++)
        put(place->store, key, key);
    await_safety(place->store, STORE_UNSAVED);
    shut(place);
    assert_int_equal(place->warnings, 1);

    /* It starts on the full disk too, and catches up once there is room. */
    reopen(place);
    assert_int_equal(get(place->store, 0), 7);
    for (uint32_t key = 1; key < 10000; key++)
        put(place->store, key, key);
    await_safety(place->store, STORE_UNSAVED);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_false(store_disk_is_sound(place->disk, &trouble));
    assert_contains(trouble.message, place->directory);
    reopen(place);
    assert_int_equal(store_count(place->store, STORE_HOLD), 10000);
    assert_false(exists(place, "state.db.bad1"));
}

static void a_directory_that_cannot_be_made_leaves_the_store_in_memory(void **state)
{
    struct place *place = *state;
    char *beyond = cs_format("%s/no/such", place->file);
    struct cs_error error;

    execute(place, "VACUUM");
    place->store = store_create();
    place->disk = store_disk_open(place->store, beyond, &place->log, &error);
    put(place->store, 1, 1);
    assert_int_equal(store_durability(place->store, store_mark(place->store)), STORE_UNSAVED);
    assert_false(store_disk_is_sound(place->disk, &error));
    shut(place);
    assert_int_equal(place->warnings, 1);
    free(beyond);
}

/* Run in a child, which gives up root's right to write anywhere. */
static bool reads_without_writing(struct place *place, uint32_t wanted)
{
    struct cs_error error;

    if (geteuid() == 0 && setuid(NOBODY) != 0)
        return false;
    place->store = store_create();
    place->disk = store_disk_open(place->store, place->directory, &place->log, &error);
    return place->disk && get(place->store, 1) == wanted &&
           !store_disk_is_sound(place->disk, &error) && strstr(error.message, strerror(EACCES));
}

static int forbid_writing(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)walk;
    return chmod(path, type == FTW_D ? 0555 : 0444);
}

static int allow_writing(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return chmod(path, S_IRWXU);
}

static void await_success(pid_t child)
{
    int status;

    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void a_read_only_directory_is_still_read(void **state)
{
    struct place *place = *state;

    for (uint32_t crashed = 0; crashed < 2; crashed++) {
        pid_t child = fork();

        if (!child) {
            reopen(place);
            put(place->store, 1, 7 + crashed);
            await_safety(place->store, STORE_SAVED);
            if (!crashed)
                shut(place);
            _exit(0);
        }
        await_success(child);
        assert_int_equal(exists(place, "state.db-wal"), crashed);
        nftw(place->directory, forbid_writing, 4, FTW_PHYS);
        child = fork();
        if (!child)
            _exit(!reads_without_writing(place, 7 + crashed));
        await_success(child);
        nftw(place->directory, allow_writing, 4, FTW_PHYS);
    }
}

static void a_file_that_turns_up_late_brings_back_no_hold(void **state)
{
    struct place *place = *state;
    char *away = cs_format("%s.away", place->file);
    uint32_t key = 1;

    reopen(place);
    put(place->store, key, 7);
    store_put(place->store, STORE_LEASE, STORE_BYTES(key), STORE_BYTES(key));
    shut(place);
    assert_int_equal(rename(place->file, away), 0);
    assert_int_equal(symlink(place->file, place->file), 0);
    reopen(place);
    assert_int_equal(rename(away, place->file), 0);
    reopen(place);
    assert_int_equal(store_count(place->store, STORE_LEASE), 1);
    assert_int_equal(get(place->store, key), 0);
    free(away);
}

#define IN_A_DIRECTORY(test) cmocka_unit_test_setup_teardown(test, make_place, clear_place)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_follower_ends_with_what_the_store_has),
        cmocka_unit_test(sizes_are_bounded_and_a_kind_can_be_replaced),
        IN_A_DIRECTORY(a_directory_keeps_its_records_for_one_owner),
        IN_A_DIRECTORY(a_burst_that_a_write_cuts_into_is_said_to_be_saved),
        IN_A_DIRECTORY(what_was_saved_survives_sigkill_at_any_point),
        IN_A_DIRECTORY(a_read_only_directory_is_still_read),
        IN_A_DIRECTORY(a_file_that_turns_up_late_brings_back_no_hold),
        IN_A_DIRECTORY(a_file_of_a_later_fm_is_refused_and_left_whole),
        IN_A_DIRECTORY(a_bad_file_is_kept_and_replaced),
        IN_A_DIRECTORY(a_full_disk_is_said_once_and_loses_nothing),
        IN_A_DIRECTORY(a_directory_that_cannot_be_made_leaves_the_store_in_memory),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
