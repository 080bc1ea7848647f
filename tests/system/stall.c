/* A preload that makes umad_send() hang while the file named by $STALL_FILE exists. */
#include <dlfcn.h>
#include <infiniband/umad.h>
#include <stdlib.h>
#include <unistd.h>

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
    int (*real_send)(int, int, void *, int, int, int) = dlsym(RTLD_NEXT, "umad_send");
    const char *path = getenv("STALL_FILE");

    while (path && access(path, F_OK) == 0)
        usleep(10000);
    return real_send(portid, agentid, umad, length, timeout_ms, retries);
}
