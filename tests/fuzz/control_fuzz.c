/* The control socket: an input is what a client sends. The daemon's threads are the real ones but
 * have no port, so the sweep and the SA that answer are those of a manager on a simulated fabric.
 */
#include "daemon/control/answers.h"
#include "daemon/daemon.h"
#include "daemon/http/http.h"
#include "daemon/state/events.h"
#include "tests/fuzz/stage.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define CONFIG \
    TENANTS "<QoS><Class><Name>x</Name><SL>2</SL><Partition>red</Partition></Class></QoS>"

enum {
    TURNS = 4, /* of the event loop: to accept, read, write and close */
    ROUNDS = 4,
    PAUSE_US = 1000, /* for the daemon's own threads */
    READ_SIZE = 1 << 16,
};

struct world {
    struct rig *rig;
    struct fuzz_file file;
    struct daemon_options options;
    struct cs_log log;
    struct daemon_threads threads;
    struct daemon_state state;
    struct daemon_control *control;
    struct daemon_http *http;
    int listener;
    struct sockaddr_un address;
    socklen_t address_size;
};

/* The linker puts this in place of the local port's own. */
const struct ib_choice *
fuzz_port(const struct daemon_port *local) __asm__("__wrap_daemon_port_choice");
const struct ib_choice *fuzz_port(const struct daemon_port *local)
{
    static const struct ib_choice port = {.smi = {"sim0", 1}, .gsi = {"sim0", 1}};

    (void)local;
    return &port;
}

static void check_line(void *sink, enum cs_log_level level, const char *line)
{
    (void)sink, (void)level;
    fuzz_require_clean(line);
}

static void ignore(void *listener)
{
    (void)listener;
}

static void start_threads(struct world *world)
{
    const char text[] = "<Config>" CONFIG "</Config>";
    struct cs_error error;

    /* An observer keeps nothing on disk. */
    world->file = fuzz_file_open((const uint8_t *)text, strlen(text));
    world->options = (struct daemon_options){
        .config = config_of(CONFIG), .config_file = world->file.path, .observe = true};
    world->log = (struct cs_log){.level = CS_LOG_DEBUG, .write = check_line};
    world->threads = (struct daemon_threads){.loop = event_base_new(),
                                             .options = &world->options,
                                             .log = &world->log,
                                             .events = daemon_events_create(&world->log),
                                             .wake = ignore};
    FUZZ_REQUIRE(daemon_threads_start(&world->threads, &error));
    world->options.observe = false;
}

/* On an address that the kernel picks. */
static void listen_privately(struct world *world)
{
    struct sockaddr *address = (struct sockaddr *)&world->address;

    world->address.sun_family = AF_UNIX;
    world->address_size = sizeof(world->address);
    world->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    FUZZ_REQUIRE(bind(world->listener, address, sizeof(sa_family_t)) == 0);
    FUZZ_REQUIRE(listen(world->listener, 1) == 0);
    FUZZ_REQUIRE(getsockname(world->listener, address, &world->address_size) == 0);
    world->control = daemon_control_create(world->threads.loop, world->listener, &world->state);
}

static struct world *create_world(void)
{
    struct world *world = cs_alloc(1, sizeof(*world));

    world->rig = bring_up(CONFIG);

    struct sa_client client = sa_client_on(world->rig, "b");
    FUZZ_REQUIRE(offer(&client, "db\x1b\xff", 1, 0, SA_LEASE_FOREVER) == 0);
    FUZZ_REQUIRE(join(&client, RED, BROADCAST, FULL) == 0);
    start_threads(world);
    world->state = world->threads.state;
    world->state.sm = world->rig->managers[0]->sm;
    world->state.sa = world->rig->managers[0]->sa;
    world->state.counters = world->rig->managers[0]->env.counters;
    world->state.store = world->rig->managers[0]->env.store;
    world->http = daemon_http_create(world->threads.loop, &world->state);
    listen_privately(world);
    return world;
}

static void destroy_world(struct world *world)
{
    daemon_control_destroy(world->control);
    daemon_http_destroy(world->http);
    close(world->listener);
    daemon_threads_stop(&world->threads);
    daemon_events_destroy(world->threads.events);
    event_base_free(world->threads.loop);
    config_release(&world->options.config);
    fuzz_file_close(&world->file);
    rig_destroy(world->rig);
    free(world);
}

struct reply {
    char *bytes;
    size_t size;
    size_t capacity;
};

/* Returns whether the daemon has closed the connection. */
static bool collect(struct world *world, int client, struct reply *reply)
{
    for (unsigned idle = 0; idle < TURNS; idle++) {
        event_base_loop(world->threads.loop, EVLOOP_NONBLOCK);
        for (; daemon_control_is_listing(world->control); idle = 0)
            event_base_loop(world->threads.loop, EVLOOP_ONCE);
        reply->bytes = cs_grow(reply->bytes, &reply->capacity, reply->size + READ_SIZE, 1);

        ssize_t count = read(client, reply->bytes + reply->size, READ_SIZE);
        if (count == 0 || (count < 0 && errno != EAGAIN))
            return true;
        if (count > 0) {
            reply->size += (size_t)count;
            idle = 0;
        }
    }
    return false;
}

/* Returns whether it is an answer, rather than an error. */
static bool check_reply(const struct reply *reply)
{
    json_t *answer = json_loadb(reply->bytes, reply->size, 0, NULL);
    const char *error = json_string_value(json_object_get(answer, "error"));

    FUZZ_REQUIRE(json_is_object(answer));
    FUZZ_REQUIRE(memchr(reply->bytes, '\n', reply->size) == reply->bytes + reply->size - 1);
    if (error) {
        fuzz_require_clean(error);
        FUZZ_REQUIRE(strcmp(error, "the answer could not be put into JSON") != 0);
    }
    json_decref(answer);
    return !error;
}

enum outcome {
    ANSWERED,
    REFUSED,
    SET_TO_WORK, /* so the world may have changed */
};

static enum outcome converse(struct world *world, const void *data, size_t size)
{
    int client = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct reply reply = {0};
    unsigned round = 0;

    FUZZ_REQUIRE(connect(client, (struct sockaddr *)&world->address, world->address_size) == 0);
    FUZZ_REQUIRE(write(client, data, size) == (ssize_t)size);
    shutdown(client, SHUT_WR);
    for (; !collect(world, client, &reply) && round < ROUNDS; round++) {
        rig_run(world->rig, CS_SECOND);
        usleep(PAUSE_US);
        daemon_control_resume(world->control);
    }

    bool is_answer = reply.size && check_reply(&reply);
    close(client);
    free(reply.bytes);
    return round ? SET_TO_WORK : is_answer ? ANSWERED : REFUSED;
}

/* OpenSSL frees its tables at exit, so the daemon's threads must have ended by then. */
static void destroy_last_world(int status, void *place)
{
    struct world **world = place;

    (void)status;
    if (*world)
        destroy_world(*world);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char probe[] = "[\"nodes\"]\n";
    /* Making one for each input would leave little time for inputs. */
    static struct world *world;
    static bool cleans_up;

    if (!world) {
        world = create_world();
        cleans_up = cleans_up || on_exit(destroy_last_world, &world) == 0;
        FUZZ_REQUIRE(converse(world, probe, strlen(probe)) == ANSWERED);
    }
    if (converse(world, data, size) == SET_TO_WORK) {
        destroy_world(world);
        world = NULL;
    }
    return 0;
}

void fuzz_make_seeds(fuzz_seed_taker *add, void *context)
{
    static const char *const arguments[] = {
        "",
        ",\"b\"",
        ",\"left\"",
        ",\"left:1\"",
        ",\"red\"",
        ",\"left:1\",\"reset\"",
        ",\"b\",\"c\"",
        ",\"2\",\"fe80::1\",\"db\"",
    };
    static const char plan[] =
        "[\"plan\",\"f\",\"46\"]\n<Config><Subnet><Lmc>1</Lmc></Subnet></Config>";
    static const char cabling[] =
        "[\"cabling\",\"f\",\"37\"]\nSwitch 4 \"left\"\n[1] \"a\"[1]\nCa 1 \"a\"\n\n";
    const struct daemon_command *command;

    add(context, plan, strlen(plan));
    add(context, cabling, strlen(cabling));
    for (size_t index = 0; (command = daemon_command_at(index)); index++) {
        for (size_t i = 0; i < CS_COUNT(arguments); i++) {
            const char *space = strchrnul(command->name, ' ');
            char *line =
                cs_format("[\"%.*s%s%s\"%s]\n", (int)(space - command->name), command->name,
                          *space ? "\",\"" : "", *space ? space + 1 : "", arguments[i]);

            add(context, line, strlen(line));
            free(line);
        }
    }
}
