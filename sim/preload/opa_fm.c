/* opa-fm and opafmcmd keep their sockets in a directory that cannot be configured. Each simulated
 * host gets one of its own, so that they touch neither each other's nor a real one. */
#include "sim/preload/preload.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* The names of the parameters are the C library's business. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

#define FIXED_DIRECTORY "/var/lib/opa-fm"
#define TEMPLATE_END "XXXXXX"

/* Stays open, so that other processes too can reach the directory by a short path. */
static int host_directory(void)
{
    struct preload *state = preload();
    char path[PATH_MAX];

    pthread_mutex_lock(&state->opening);
    if (state->opa_fm_fd_plus_one <= 0) {
        snprintf(path, sizeof(path), "%s/" SIM_HOSTS_NAME "/%u-opa-fm", state->directory,
                 state->node);
        state->real.mkdir(path, S_IRWXU);
        state->opa_fm_fd_plus_one = state->real.openat(AT_FDCWD, path, O_PATH | O_CLOEXEC) + 1;
    }

    int fd = state->opa_fm_fd_plus_one - 1;
    pthread_mutex_unlock(&state->opening);
    return fd;
}

static const char *redirect(const char *path, char buffer[PATH_MAX])
{
    const char *rest = preload_after(path, FIXED_DIRECTORY);

    if (!rest || (*rest && *rest != '/'))
        return path;
    snprintf(buffer, PATH_MAX, "/proc/%d/fd/%d%s", (int)getpid(), host_directory(), rest);
    return buffer;
}

EXPORT int mkdir(const char *path, mode_t mode)
{
    char buffer[PATH_MAX];

    return preload()->real.mkdir(redirect(path, buffer), mode);
}

EXPORT int unlink(const char *path)
{
    char buffer[PATH_MAX];

    return preload()->real.unlink(redirect(path, buffer));
}

EXPORT int chmod(const char *path, mode_t mode)
{
    char buffer[PATH_MAX];

    return preload()->real.chmod(redirect(path, buffer), mode);
}

EXPORT int mkstemp(char *path)
{
    size_t chosen = strlen(TEMPLATE_END);
    char buffer[PATH_MAX];

    if (redirect(path, buffer) == path)
        return preload()->real.mkstemp(path);

    int fd = preload()->real.mkstemp(buffer);
    if (fd >= 0)
        memcpy(path + strlen(path) - chosen, buffer + strlen(buffer) - chosen, chosen);
    return fd;
}

static int with_address(socket_call *call, int socket, const struct sockaddr *address,
                        socklen_t length)
{
    struct sockaddr_un local = {0};
    char buffer[PATH_MAX];

    if (!address || length >= sizeof(local) || length <= sizeof(local.sun_family) ||
        address->sa_family != AF_UNIX)
        return call(socket, address, length);
    memcpy(&local, address, length);
    if (redirect(local.sun_path, buffer) != buffer)
        return call(socket, address, length);
    if (strlen(buffer) >= sizeof(local.sun_path)) {
        errno = ENAMETOOLONG;
        return -1;
    }
    memcpy(local.sun_path, buffer, strlen(buffer) + 1);
    return call(socket, (const struct sockaddr *)&local, sizeof(local));
}

EXPORT int bind(int socket, __CONST_SOCKADDR_ARG address, socklen_t length)
{
    return with_address(preload()->real.bind, socket, address.__sockaddr__, length);
}

EXPORT int connect(int socket, __CONST_SOCKADDR_ARG address, socklen_t length)
{
    return with_address(preload()->real.connect, socket, address.__sockaddr__, length);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
