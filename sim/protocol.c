#include "sim/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

struct sockaddr_un sim_socket_address(int directory)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" SIM_SOCKET_NAME,
             directory);
    return address;
}

int sim_dial(const char *directory)
{
    int opened = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (opened < 0)
        return -1;

    struct sockaddr_un address = sim_socket_address(opened);
    int dialled = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int cause = errno;
    if (dialled >= 0 && connect(dialled, (struct sockaddr *)&address, sizeof(address)) < 0) {
        cause = errno;
        close(dialled);
        dialled = -1;
    }
    close(opened);
    errno = cause;
    return dialled;
}

/* After a transfer that moved nothing: waits if trying again makes sense. */
static bool may_retry(int socket, ssize_t result, short readiness)
{
    if (result == 0 || (errno != EAGAIN && errno != EINTR)) {
        errno = EIO;
        return false;
    }
    poll(&(struct pollfd){.fd = socket, .events = readiness}, 1, -1);
    return true;
}

bool sim_tell(int socket, enum sim_request_kind kind, const void *payload, size_t length)
{
    struct sim_request request = {kind, (uint32_t)length};
    struct iovec parts[] = {{&request, sizeof(request)}, {(void *)payload, length}};

    while (parts[0].iov_len || parts[1].iov_len) {
        struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
        ssize_t sent = sendmsg(socket, &message, MSG_NOSIGNAL);

        if (sent <= 0 && !may_retry(socket, sent, POLLOUT))
            return false;
        for (struct iovec *part = parts; part < parts + 2 && sent > 0; part++) {
            size_t taken = (size_t)sent < part->iov_len ? (size_t)sent : part->iov_len;

            part->iov_base = (char *)part->iov_base + taken;
            part->iov_len -= taken;
            sent -= (ssize_t)taken;
        }
    }
    return true;
}

bool sim_hear(int socket, void *into, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = recv(socket, (char *)into + done, length - done, 0);

        if (got > 0)
            done += (size_t)got;
        else if (!may_retry(socket, got, POLLIN))
            return false;
    }
    return true;
}

int sim_call(int socket, enum sim_request_kind kind, const void *payload, size_t length)
{
    struct sim_reply reply;

    if (!sim_tell(socket, kind, payload, length) || !sim_hear(socket, &reply, sizeof(reply)))
        return -1;
    if (reply.value >= 0)
        return reply.value;
    errno = -reply.value;
    return -1;
}
