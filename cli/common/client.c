#include "cli/common/client.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "daemon/protocol/socket.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

static bool send_all(int connection, const char *bytes, size_t count)
{
    while (count) {
        ssize_t sent = send(connection, bytes, count, MSG_NOSIGNAL);

        if (sent < 0)
            return false;
        bytes += sent;
        count -= (size_t)sent;
    }
    return true;
}

static bool send_words(int connection, char *const *words, size_t count)
{
    json_t *request = json_array();

    for (size_t i = 0; i < count; i++) {
        char word[DAEMON_LONGEST_REQUEST];

        cs_text_clean(word, sizeof(word), words[i], sizeof(word));
        json_array_append_new(request, json_string(word));
    }

    char *text = json_dumps(request, JSON_COMPACT);
    char *line = cs_format("%s\n", text ? text : "");
    bool sent = send_all(connection, line, strlen(line));
    free(line);
    free(text);
    json_decref(request);
    return sent;
}

static size_t receive(void *buffer, size_t size, void *connection)
{
    return (size_t)recv(*(int *)connection, buffer, size, 0);
}

static json_t *exchange(const char *run_dir, char *const *words, size_t count, struct cli_file file,
                        unsigned seconds, struct cs_error *error)
{
    struct timeval patience = {.tv_sec = seconds};
    int connection = daemon_socket_connect(run_dir, error);
    json_t *answer = NULL;

    if (connection < 0)
        return NULL;
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    errno = 0;
    if (send_words(connection, words, count) && send_all(connection, file.content, file.size))
        answer = json_load_callback(receive, &connection, JSON_DISABLE_EOF_CHECK, NULL);
    if (!answer && errno == EAGAIN)
        cs_fail(error, "fm has not answered in %u seconds", seconds);
    else if (!answer)
        cs_fail(error, "fm closed the connection without an answer; has it stopped?");
    close(connection);
    return answer;
}

json_t *cli_ask(const char *run_dir, char *const *words, size_t count, unsigned seconds,
                struct cs_error *error)
{
    return exchange(run_dir, words, count, (struct cli_file){0}, seconds, error);
}

json_t *cli_ask_about(const char *run_dir, const char *command, struct cli_file file,
                      unsigned seconds, struct cs_error *error)
{
    char *size = cs_format("%zu", file.size);
    char *words[] = {(char *)command, (char *)file.name, size};
    json_t *answer = exchange(run_dir, words, CS_COUNT(words), file, seconds, error);

    free(size);
    return answer;
}
