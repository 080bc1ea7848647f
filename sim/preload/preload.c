#include "sim/preload/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct preload state;

#define FIND_ORIGINAL(name) (*(void **)&state.real.name = dlsym(RTLD_NEXT, #name))

/* Runs before main() and so before any thread, or earlier if another library's start-up calls. */
__attribute__((constructor)) static void start(void)
{
    const char *directory = getenv(SIM_DIR_VARIABLE);
    const char *node = getenv(SIM_NODE_VARIABLE);

    FIND_ORIGINAL(openat);
    FIND_ORIGINAL(fopen);
    FIND_ORIGINAL(fopen64);
    FIND_ORIGINAL(opendir);
    FIND_ORIGINAL(scandir);
    FIND_ORIGINAL(scandir64);
    FIND_ORIGINAL(read);
    FIND_ORIGINAL(write);
    FIND_ORIGINAL(ioctl);
    FIND_ORIGINAL(mkdir);
    FIND_ORIGINAL(unlink);
    FIND_ORIGINAL(chmod);
    FIND_ORIGINAL(mkstemp);
    FIND_ORIGINAL(bind);
    FIND_ORIGINAL(connect);
    FIND_ORIGINAL(close);
    if (directory && node && !state.directory) {
        state.node = (uint32_t)strtoul(node, NULL, 0);
        state.directory = strdup(directory);
    }
}

struct preload *preload(void)
{
    if (!state.real.close)
        start();
    return &state;
}

const char *preload_after(const char *path, const char *prefix)
{
    if (!preload()->directory || !path || strncmp(path, prefix, strlen(prefix)) != 0)
        return NULL;
    return path + strlen(prefix);
}

int preload_open_device(enum sim_request_kind kind, uint32_t index, bool may_wait, int *value)
{
    struct sim_device device = {preload()->node, index, may_wait};
    int socket = preload()->directory ? sim_dial(preload()->directory) : -1;

    if (socket < 0) {
        errno = errno == EMFILE ? EMFILE : ENODEV;
        return -1;
    }
    *value = sim_call(socket, kind, &device, sizeof(device));
    if (*value >= 0)
        return socket;

    int cause = errno;
    close(socket);
    errno = cause;
    return -1;
}
