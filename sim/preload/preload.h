/* sim/preload/preload.h - stands in for the kernel, below an unmodified libibumad.
 * Only the functions marked EXPORT are seen by the program. */
#ifndef FM_SIM_PRELOAD_PRELOAD_H
#define FM_SIM_PRELOAD_PRELOAD_H

#include "sim/protocol.h"

#include <dirent.h>
#include <pthread.h>
#include <rdma/ib_user_mad.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/types.h>

#define EXPORT __attribute__((visibility("default")))

enum {
    MOST_UMAD_FILES = 256,
    TID_BUCKETS = 1024,
};

struct umad_file {
    atomic_int fd_plus_one; /* the program's descriptor, which carries MADs; 0 in a free slot */
    int requests;           /* the connection that carries everything else */
    int port;
    bool omni_path;

    pthread_mutex_t writing;
    uint32_t agents; /* bit n: agent n is registered */
    /* Requests not yet read back, by a hash of their transaction id. 0 rules out a duplicate. */
    atomic_ushort unanswered[TID_BUCKETS];

    pthread_mutex_t reading;
    bool has_head; /* the start of a message that did not fit the program's buffer */
    _Alignas(uint64_t) uint8_t head[SIM_LEAST_FRAME];
};

typedef int socket_call(int socket, const struct sockaddr *address, socklen_t length);

/* The functions that the exported ones hide. */
struct originals {
    int (*openat)(int directory, const char *path, int flags, ...);
    FILE *(*fopen)(const char *path, const char *mode);
    FILE *(*fopen64)(const char *path, const char *mode);
    DIR *(*opendir)(const char *path);
    int (*scandir)(const char *path, struct dirent ***names, int (*filter)(const struct dirent *),
                   int (*compare)(const struct dirent **, const struct dirent **));
    int (*scandir64)(const char *path, struct dirent64 ***names,
                     int (*filter)(const struct dirent64 *),
                     int (*compare)(const struct dirent64 **, const struct dirent64 **));
    ssize_t (*read)(int fd, void *into, size_t size);
    ssize_t (*write)(int fd, const void *from, size_t size);
    int (*ioctl)(int fd, unsigned long request, ...);
    int (*close)(int fd);
    int (*mkdir)(const char *path, mode_t mode);
    int (*unlink)(const char *path);
    int (*chmod)(const char *path, mode_t mode);
    int (*mkstemp)(char *path);
    socket_call *bind, *connect;
};

struct preload {
    struct originals real;
    char *directory; /* NULL outside `fmsim exec`: then nothing is redirected */
    uint32_t node;
    pthread_mutex_t opening;
    int opa_fm_fd_plus_one;
    atomic_size_t slots_used;
    struct umad_file files[MOST_UMAD_FILES];
};

/* The process's one instance, ready for use. */
struct preload *preload(void);

/* What follows 'prefix' in a path that is to be simulated, or NULL. */
const char *preload_after(const char *path, const char *prefix);

/* Connects, and opens one of the host's devices. Returns the socket and the reply's value. */
int preload_open_device(enum sim_request_kind kind, uint32_t index, bool may_wait, int *value);

/* These behave as the system calls do. */
int umad_file_open(uint32_t index, int flags);
ssize_t umad_file_read(struct umad_file *file, void *into, size_t size);
ssize_t umad_file_write(struct umad_file *file, const void *from, size_t size);
int umad_file_ioctl(struct umad_file *file, unsigned long request, void *argument);
/* NULL if 'fd' is something else. */
struct umad_file *umad_file_find(int fd);
/* Releases all but the program's descriptor. */
void umad_file_forget(struct umad_file *file);

#endif
