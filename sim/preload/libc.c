/* The C library's calls that libibumad and its users make on InfiniBand's files. */
#include "sim/preload/preload.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The names of the parameters, and of the fortified variants, are the C library's business. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier) */

#define SYS_CLASS "/sys/class/"
#define UMAD_DEVICE "/dev/infiniband/umad"
#define ISSM_DEVICE "/dev/infiniband/issm"

int __open_2(const char *path, int flags);
int __open64_2(const char *path, int flags);
ssize_t __read_chk(int fd, void *into, size_t size, size_t room);

static const char *redirect(const char *path, char buffer[PATH_MAX])
{
    if (!preload_after(path, SYS_CLASS "infiniband"))
        return path;
    snprintf(buffer, PATH_MAX, "%s/" SIM_HOSTS_NAME "/%u/%s", preload()->directory, preload()->node,
             preload_after(path, SYS_CLASS));
    return buffer;
}

static int open_file(int directory, const char *path, int flags, mode_t mode)
{
    const char *umad = preload_after(path, UMAD_DEVICE);
    const char *issm = preload_after(path, ISSM_DEVICE);
    char buffer[PATH_MAX];
    int unused;

    if (!umad && !issm)
        return preload()->real.openat(directory, redirect(path, buffer), flags, mode);

    uint32_t index = (uint32_t)strtoul(umad ? umad : issm, NULL, 10);
    int fd = umad ? umad_file_open(index, flags)
                  : preload_open_device(SIM_OPEN_ISSM, index, !(flags & O_NONBLOCK), &unused);
    if (fd >= 0 && issm && !(flags & O_CLOEXEC))
        fcntl(fd, F_SETFD, 0);
    return fd;
}

static mode_t mode_argument(int flags, va_list args)
{
    return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(args, mode_t) : 0;
}

#define DEFINE_OPEN(name, directory, added_flags, ...)                                          \
    EXPORT int name(__VA_ARGS__, int flags, ...)                                                \
    {                                                                                           \
        va_list args;                                                                           \
                                                                                                \
        va_start(args, flags);                                                                  \
        int fd = open_file(directory, path, flags | (added_flags), mode_argument(flags, args)); \
        va_end(args);                                                                           \
        return fd;                                                                              \
    }

DEFINE_OPEN(open, AT_FDCWD, 0, const char *path)
DEFINE_OPEN(open64, AT_FDCWD, O_LARGEFILE, const char *path)
DEFINE_OPEN(openat, directory, 0, int directory, const char *path)
DEFINE_OPEN(openat64, directory, O_LARGEFILE, int directory, const char *path)

EXPORT int __open_2(const char *path, int flags)
{
    return open_file(AT_FDCWD, path, flags, 0);
}

EXPORT int __open64_2(const char *path, int flags)
{
    return open_file(AT_FDCWD, path, flags | O_LARGEFILE, 0);
}

static FILE *open_stream(FILE *(*real)(const char *, const char *), const char *path,
                         const char *mode)
{
    char buffer[PATH_MAX];

    if (!preload_after(path, ISSM_DEVICE))
        return real(redirect(path, buffer), mode);

    int fd = open_file(AT_FDCWD, path, strchr(mode, 'e') ? O_CLOEXEC : 0, 0);
    return fd < 0 ? NULL : fdopen(fd, mode);
}

EXPORT FILE *fopen(const char *path, const char *mode)
{
    return open_stream(preload()->real.fopen, path, mode);
}

EXPORT FILE *fopen64(const char *path, const char *mode)
{
    return open_stream(preload()->real.fopen64, path, mode);
}

EXPORT DIR *opendir(const char *path)
{
    char buffer[PATH_MAX];

    return preload()->real.opendir(redirect(path, buffer));
}

EXPORT int scandir(const char *path, struct dirent ***names, int (*filter)(const struct dirent *),
                   int (*compare)(const struct dirent **, const struct dirent **))
{
    char buffer[PATH_MAX];

    return preload()->real.scandir(redirect(path, buffer), names, filter, compare);
}

EXPORT int scandir64(const char *path, struct dirent64 ***names,
                     int (*filter)(const struct dirent64 *),
                     int (*compare)(const struct dirent64 **, const struct dirent64 **))
{
    char buffer[PATH_MAX];

    return preload()->real.scandir64(redirect(path, buffer), names, filter, compare);
}

EXPORT ssize_t read(int fd, void *into, size_t size)
{
    struct umad_file *file = umad_file_find(fd);

    return file ? umad_file_read(file, into, size) : preload()->real.read(fd, into, size);
}

EXPORT ssize_t __read_chk(int fd, void *into, size_t size, size_t room)
{
    if (size > room)
        abort();
    return read(fd, into, size);
}

EXPORT ssize_t write(int fd, const void *from, size_t size)
{
    struct umad_file *file = umad_file_find(fd);

    return file ? umad_file_write(file, from, size) : preload()->real.write(fd, from, size);
}

EXPORT int ioctl(int fd, unsigned long request, ...)
{
    struct umad_file *file = umad_file_find(fd);
    va_list args;

    va_start(args, request);
    void *argument = va_arg(args, void *);
    va_end(args);
    if (file && _IOC_TYPE(request) == IB_IOCTL_MAGIC)
        return umad_file_ioctl(file, request, argument);
    return preload()->real.ioctl(fd, request, argument);
}

EXPORT int close(int fd)
{
    struct umad_file *file = umad_file_find(fd);

    if (file)
        umad_file_forget(file);
    return preload()->real.close(fd);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier) */
