/* Sends one request to the daemon. */
#include "cli/common/common.h"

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

static bool send_words(int connection, char *const *words)
{
    json_t *request = json_array();

    for (; *words; words++) {
        char word[DAEMON_LONGEST_REQUEST];

        cs_text_clean(word, sizeof(word), *words, sizeof(word));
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

static json_t *exchange(const struct cli_call *call, char *const *words, struct cli_file file)
{
    struct timeval patience = {.tv_sec = call->patience};
    int connection = daemon_socket_connect(call->options->given[CLI_RUN_DIR], call->error);
    json_t *answer = NULL;

    if (connection < 0)
        return NULL;
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    errno = 0;
    if (send_words(connection, words) && send_all(connection, file.content, file.size))
        answer = json_load_callback(receive, &connection, JSON_DISABLE_EOF_CHECK, NULL);
    if (!answer && errno == EAGAIN)
        cs_fail(call->error, "fm has not answered in %u seconds", call->patience);
    else if (!answer)
        cs_fail(call->error, "fm closed the connection without an answer; has it stopped?");
    close(connection);
    return answer;
}

json_t *cli_ask(const struct cli_call *call, char *const *words)
{
    return exchange(call, words, (struct cli_file){0});
}

json_t *cli_ask_about(const struct cli_call *call, const char *command, struct cli_file file)
{
    char *size = cs_format("%zu", file.size);
    json_t *answer =
        exchange(call, (char *[]){(char *)command, (char *)file.name, size, NULL}, file);

    free(size);
    return answer;
}
