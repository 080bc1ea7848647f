#include "daemon/protocol/socket.h"

#include "cs/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_NAME "fm.sock"

enum {
    DIRECTORY_MODE = 0750,
    SOCKET_MODE = 0660,
    BACKLOG = 128,
};

/* A socket's address is short, so a long path goes by way of the open directory. */
static struct sockaddr_un address_in(const char *run_dir, int directory)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t room = sizeof(address.sun_path);

    if ((size_t)snprintf(address.sun_path, room, "%s/" SOCKET_NAME, run_dir) >= room)
        snprintf(address.sun_path, room, "/proc/self/fd/%d/" SOCKET_NAME, directory);
    return address;
}

static void make_directories(const char *path)
{
    char *prefix = cs_strdup(path);

    /* Whatever fails here shows when the directory is opened. */
    for (char *slash = prefix; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(prefix, DIRECTORY_MODE);
        *slash = '/';
    }
    free(prefix);
}

static int lock_directory(const char *run_dir, struct cs_error *error)
{
    make_directories(run_dir);
    if (mkdir(run_dir, DIRECTORY_MODE) < 0 && errno != EEXIST) {
        cs_fail(error, "cannot make the run directory %s: %s; --run-dir chooses another", run_dir,
                strerror(errno));
        return -1;
    }

    int directory = open(run_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) {
        cs_fail(error, "cannot open the run directory %s: %s", run_dir, strerror(errno));
    } else if (flock(directory, LOCK_EX | LOCK_NB) < 0) {
        cs_fail(error, "another fm is using the run directory %s; --run-dir chooses another",
                run_dir);
        close(directory);
        return -1;
    }
    return directory;
}

bool daemon_socket_listen(const char *run_dir, struct daemon_socket *opened, struct cs_error *error)
{
    opened->directory = lock_directory(run_dir, error);
    if (opened->directory < 0)
        return false;

    struct sockaddr_un address = address_in(run_dir, opened->directory);
    unlinkat(opened->directory, SOCKET_NAME, 0);
    opened->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    /* Nobody can connect before listen(), so the mode is in place first. */
    if (opened->listener >= 0 &&
        bind(opened->listener, (struct sockaddr *)&address, sizeof(address)) == 0 &&
        fchmodat(opened->directory, SOCKET_NAME, SOCKET_MODE, 0) == 0 &&
        listen(opened->listener, BACKLOG) == 0)
        return true;
    cs_fail(error, "cannot listen on %s/" SOCKET_NAME ": %s", run_dir, strerror(errno));
    daemon_socket_close(opened);
    return false;
}

void daemon_socket_close(struct daemon_socket *opened)
{
    unlinkat(opened->directory, SOCKET_NAME, 0);
    if (opened->listener >= 0)
        close(opened->listener);
    close(opened->directory);
}

static int fail_to_connect(const char *run_dir, int cause, struct cs_error *error)
{
    bool is_default = strcmp(run_dir, DAEMON_DEFAULT_RUN_DIR) == 0;

    if (cause == ENOENT || cause == ECONNREFUSED)
        cs_fail(error,
                "fm is not running: nothing listens in %s (%sfor the service fm@PORT, give "
                "--run-dir /run/fm-PORT)",
                run_dir, is_default ? "`systemctl start fm` starts it; " : "");
    else if (cause == EACCES)
        cs_fail(error, "no access to %s/" SOCKET_NAME "; it is for root and the group fm", run_dir);
    else
        cs_fail(error, "cannot connect to %s/" SOCKET_NAME ": %s", run_dir, strerror(cause));
    return -1;
}

int daemon_socket_connect(const char *run_dir, struct cs_error *error)
{
    int directory = open(run_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (directory < 0)
        return fail_to_connect(run_dir, errno, error);

    struct sockaddr_un address = address_in(run_dir, directory);
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool connected =
        connection >= 0 && connect(connection, (struct sockaddr *)&address, sizeof(address)) == 0;
    int cause = errno;

    close(directory);
    if (connected)
        return connection;
    if (connection >= 0)
        close(connection);
    return fail_to_connect(run_dir, cause, error);
}

struct daemon_usage daemon_usage_of(const char *synopsis)
{
    struct daemon_usage usage = {0};
    size_t required = strcspn(synopsis, "[");

    for (size_t i = 0; synopsis[i]; i++) {
        bool starts_word = i == 0 || synopsis[i - 1] == ' ';

        usage.all += starts_word;
        usage.least += starts_word && i < required;
    }
    usage.most = strstr(synopsis, "...") ? SIZE_MAX : usage.all;
    return usage;
}

bool daemon_usage_allows(struct daemon_usage usage, size_t count, size_t more)
{
    return count == usage.least ||
           (count >= usage.all && count - CS_MIN(count, more) <= usage.most);
}

size_t daemon_match_name(const char *name, const char *first, const char *second)
{
    size_t length = strcspn(name, " ");

    if (strlen(first) != length || strncmp(name, first, length) != 0)
        return 0;
    if (!name[length])
        return 1;
    return second && strcmp(name + length + 1, second) == 0 ? 2 : 0;
}
