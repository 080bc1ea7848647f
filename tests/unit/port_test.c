/* Choosing and opening a port. The functions below stand in for libibumad's, and can fail. */
#include "ib/port.h"
#include "tests/support/testing.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum {
    OPENING_STEPS = 6, /* two descriptors, three agents that must be, and the path of issm */
    LONG_MESSAGE = 5000,
};

/* The library's calls take no context, so the stand-in's state is global. */
static struct {
    umad_port_t ports[6];
    struct umad_device_node devices[5];
    char abi_file[32];
    const char *issm;
    int failing_step;
    int cause;
    int steps;
    int descriptors;
    int agents;
    int devices_held;
    int agents_with_methods;
    int send_result;
    int receive_result;
    uint8_t base_version;    /* if not 0, a Get(NodeInfo) is answered with it */
    int versions[UINT8_MAX]; /* by class: the bits of all that were registered with methods */
    uint8_t sent[sizeof(ib_user_mad_t)];
} fake;

static bool step_fails(void)
{
    if (++fake.steps != fake.failing_step)
        return false;
    errno = fake.cause;
    return true;
}

struct umad_device_node *umad_get_ca_device_list(void)
{
    return fake.devices;
}

int umad_sort_ca_device_list(struct umad_device_node **head, size_t size)
{
    (void)head, (void)size;
    return 0;
}

void umad_free_ca_device_list(struct umad_device_node *head)
{
    (void)head;
}

int umad_get_ca(const char *ca_name, umad_ca_t *ca)
{
    *ca = (umad_ca_t){0};
    for (size_t i = 0; i < CS_COUNT(fake.ports); i++) {
        if (strcmp(fake.ports[i].ca_name, ca_name) == 0)
            ca->ports[fake.ports[i].portnum] = &fake.ports[i];
    }
    fake.devices_held++;
    return 0;
}

int umad_release_ca(umad_ca_t *ca)
{
    (void)ca;
    fake.devices_held--;
    return 0;
}

int umad_open_port(const char *ca_name, int portnum)
{
    (void)ca_name, (void)portnum;
    return step_fails() ? -EIO : ++fake.descriptors;
}

int umad_close_port(int portid)
{
    (void)portid;
    fake.descriptors--;
    return 0;
}

int umad_register(int portid, int mgmt_class, int mgmt_version, uint8_t rmpp_version,
                  long method_mask[16 / sizeof(long)])
{
    (void)portid;
    fake.versions[mgmt_class] |= method_mask ? mgmt_version : 0;
    assert_int_equal(rmpp_version, mgmt_class == UMAD_CLASS_SUBN_ADM);
    fake.agents_with_methods += method_mask != NULL;

    bool is_optional = mgmt_class == UMAD_CLASS_PERF_MGMT || mgmt_class == IB_CLASS_MIRROR;
    return !is_optional && step_fails() ? -EPERM : fake.agents++;
}

int umad_unregister(int portid, int agentid)
{
    (void)portid, (void)agentid;
    fake.agents--;
    return 0;
}

int umad_get_issm_path(const char *ca_name, int portnum, char path[], int max)
{
    (void)ca_name, (void)portnum;
    snprintf(path, (size_t)max, "%s", fake.issm);
    return step_fails() ? -ENODEV : 0;
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
    (void)portid, (void)agentid, (void)length, (void)timeout_ms, (void)retries;
    memcpy(fake.sent, umad, sizeof(fake.sent));
    return fake.send_result;
}

int umad_recv(int portid, void *umad, int *length, int timeout_ms)
{
    bool fits = *length >= LONG_MESSAGE;

    (void)portid, (void)timeout_ms;
    if (fake.receive_result)
        return fake.receive_result;
    if (fake.base_version) {
        *length = IB_MAD_SIZE;
        ib_put((uint8_t *)umad_get_mad(umad) + IB_SMP_DATA, IB_NODE_BASE_VERSION,
               fake.base_version);
        return 0;
    }
    *length = LONG_MESSAGE;
    if (!fits)
        return -ENOSPC;
    memcpy(umad, fake.sent, sizeof(fake.sent));
    memset(umad_get_mad(umad), 0xab, LONG_MESSAGE);
    return 0;
}

static void write_abi(const char *text)
{
    FILE *file = fopen(fake.abi_file, "w");

    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int set_up(void **state)
{
    static const char *const names[] = {"irdma0", "irdma1", "mlx4_vf", "mlx5_0", "mlx5_1"};
    const umad_port_t ports[] = {
        {"irdma0", 1, .state = 4, .port_guid = htobe64(0x10001), .link_layer = "Ethernet"},
        {"irdma1", 1, .state = 4, .port_guid = htobe64(0x20001), .link_layer = "Ethernet"},
        {"mlx4_vf", 1, .state = 4, .capmask = htobe32(IB_CAP_SM_DISABLED),
         .port_guid = htobe64(0x30001), .link_layer = "InfiniBand"},
        {"mlx5_0", 1, .state = 1, .port_guid = htobe64(0x40001), .link_layer = "InfiniBand"},
        {"mlx5_0", 2, .state = 4, .port_guid = htobe64(0x40002), .link_layer = "InfiniBand"},
        {"mlx5_1", 1, .state = 2, .port_guid = htobe64(0x50001), .link_layer = "InfiniBand"},
    };

    (void)state;
    memset(&fake, 0, sizeof(fake));
    memcpy(fake.ports, ports, sizeof(ports));
    for (size_t i = 0; i < CS_COUNT(names); i++)
        fake.devices[i] = (struct umad_device_node){
            i + 1 < CS_COUNT(names) ? &fake.devices[i + 1] : NULL, names[i]};
    fake.issm = "/dev/null";
    snprintf(fake.abi_file, sizeof(fake.abi_file), "/tmp/fm-abi-XXXXXX");
    close(mkstemp(fake.abi_file));
    write_abi("5\n");
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    unlink(fake.abi_file);
    return fake.descriptors || fake.agents || fake.devices_held;
}

static int open_files(void)
{
    DIR *directory = opendir("/proc/self/fd");
    int count = 0;

    while (directory && readdir(directory))
        count++;
    if (directory)
        closedir(directory);
    return count;
}

static struct ib_port *open_port(bool observe)
{
    struct ib_port *port;
    struct cs_error error;

    assert_int_equal(
        ib_port_open(
            &(struct ib_port_options){.wanted = "", .abi_file = fake.abi_file, .observe = observe},
            &port, &error),
        IB_OK);
    return port;
}

static void assert_fails_cleanly(enum ib_outcome expected, const char *message)
{
    int files = open_files();
    struct ib_port *port;
    struct cs_error error;

    fake.steps = 0;
    assert_int_equal(
        ib_port_open(&(struct ib_port_options){.wanted = "", .abi_file = fake.abi_file}, &port,
                     &error),
        expected);
    assert_contains(error.message, message);
    assert_null(port);
    assert_int_equal(fake.descriptors, 0);
    assert_int_equal(fake.agents, 0);
    assert_int_equal(open_files(), files);
}

static void ports_are_chosen_by_name_number_or_guid(void **state)
{
    static const struct {
        const char *wanted;
        uint64_t guid;
    } cases[] = {
        {"", 0x40001},       {"mlx5_0", 0x40001},  {"mlx5_0:2", 0x40002},
        {"MLX5_1", 0x50001}, {"0x40002", 0x40002}, {"0000:0000:0005:0001", 0x50001},
    };
    struct ib_choice choice;
    struct cs_error error;

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        assert_int_equal(ib_choose_port(cases[i].wanted, &choice, &error), IB_OK);
        assert_int_equal(choice.guid, cases[i].guid);
        assert_string_equal(choice.unmanaged.device, choice.guid == 0x50001 ? "" : "mlx5_1");
    }
}

static void a_wrong_port_is_explained(void **state)
{
    struct ib_choice choice;
    struct cs_error error;

    (void)state;
    assert_int_equal(ib_choose_port("irdma0", &choice, &error), IB_REFUSED);
    assert_contains(error.message, "not an InfiniBand port");
    assert_int_equal(ib_choose_port("mlx4_vf:1", &choice, &error), IB_REFUSED);
    assert_contains(error.message, "IsSMdisabled");
    assert_int_equal(ib_choose_port("mlx5", &choice, &error), IB_ABSENT);
    assert_int_equal(ib_choose_port("mlx5_0:3", &choice, &error), IB_ABSENT);
    assert_contains(error.message, "this host has mlx5_0:1, mlx5_0:2, mlx5_1:1");
    fake.devices[2].next = NULL;
    assert_fails_cleanly(IB_ABSENT, "no InfiniBand port");
}

static void a_failure_at_any_step_undoes_the_earlier_ones(void **state)
{
    (void)state;
    fake.cause = EINVAL;
    for (fake.failing_step = 1; fake.failing_step < OPENING_STEPS; fake.failing_step++)
        assert_fails_cleanly(IB_REFUSED, "mlx5_0:1: cannot ");
    assert_fails_cleanly(IB_ABSENT, "find the issm device");

    fake.failing_step = 0;
    fake.issm = "/";
    assert_fails_cleanly(IB_REFUSED, "hold the issm device");
    assert_int_equal(fake.steps, OPENING_STEPS);
    write_abi("4\n");
    assert_fails_cleanly(IB_REFUSED, "version \"4\", but fm needs 5");
    unlink(fake.abi_file);
    assert_fails_cleanly(IB_ABSENT, "ib_umad");
}

static void a_failure_names_the_errno_and_its_likely_cause(void **state)
{
    (void)state;
    fake.failing_step = 3;
    fake.cause = EINVAL;
    assert_fails_cleanly(IB_REFUSED, "(errno 22); is another subnet manager running on this port?");
    fake.failing_step = 1;
    fake.cause = EACCES;
    assert_fails_cleanly(IB_REFUSED, "/dev/infiniband");
    fake.cause = ENOENT;
    assert_fails_cleanly(IB_ABSENT, "open the port");
}

static void the_last_reference_closes_the_port(void **state)
{
    int files = open_files();
    struct ib_port *port = open_port(false);
    struct ib_port *shared = ib_port_share(port);

    (void)state;
    ib_port_release(port);
    assert_int_equal(fake.descriptors, 2);
    assert_int_equal(open_files(), files + 1);
    ib_port_release(shared);
    assert_int_equal(open_files(), files);
}

static void an_observer_claims_no_method_and_no_issm(void **state)
{
    int files = open_files();
    struct ib_port *port = open_port(true);

    (void)state;
    assert_int_equal(fake.agents_with_methods, 0);
    assert_int_equal(open_files(), files);
    ib_port_release(port);
}

static void a_port_with_the_limited_key_is_asked_for_its_family(void **state)
{
    static const uint8_t versions[] = {UMAD_BASE_VERSION, IB_EXTENDED_VERSION};
    uint16_t pkeys[] = {0x8001, 0x7fff};

    (void)state;
    fake.ports[3].pkeys = pkeys;
    fake.ports[3].pkeys_size = CS_COUNT(pkeys);
    fake.receive_result = -ETIMEDOUT;
    assert_fails_cleanly(IB_ABSENT, "mlx5_0:1 does not answer Get(NodeInfo)");
    fake.receive_result = 0;
    for (size_t i = 0; i < CS_COUNT(versions); i++) {
        memset(fake.versions, 0, sizeof(fake.versions));
        fake.base_version = versions[i];

        struct ib_port *port = open_port(false);
        assert_int_equal(ib_port_base_version(port), versions[i]);
        assert_int_equal(fake.versions[UMAD_CLASS_SUBN_DIRECTED_ROUTE], versions[i]);
        assert_int_equal(fake.versions[UMAD_CLASS_SUBN_ADM],
                         UMAD_SA_CLASS_VERSION | (versions[i] & IB_EXTENDED_VERSION));
        ib_port_release(port);
    }
}

static void a_long_message_is_read_and_keeps_its_address(void **state)
{
    struct ib_address to = {.lid = 0x1234,
                            .qp = 0x56789,
                            .sl = 3,
                            .path_bits = 2,
                            .has_grh = true,
                            .gid = {0xfe, 0x80, [15] = 7},
                            .hop_limit = 9};
    uint8_t mad[IB_MAD_SIZE] = {UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM};
    struct ib_mad_pool *pool = ib_mad_pool_create();
    struct ib_port *port = open_port(false);

    (void)state;
    assert_true(ib_port_send(port, &to, mad, sizeof(mad), 0));

    struct ib_mad *received = ib_port_receive(port, IB_GSI, pool, 1);
    assert_non_null(received);
    assert_int_equal(received->length, IB_MAD_MAX);
    assert_int_equal(received->data[IB_MAD_MAX - 1], 0xab);
    assert_int_equal(received->from.lid, to.lid);
    assert_int_equal(received->from.qp, to.qp);
    assert_int_equal(received->from.sl, to.sl);
    assert_int_equal(received->from.path_bits, to.path_bits);
    assert_true(received->from.has_grh);

    ib_mad_release(received);
    assert_ptr_equal(ib_mad_take(pool, mad, 1), received);
    assert_int_equal(received->data[IB_MAD_SIZE - 1], 0);
    ib_mad_release(received);
    ib_mad_pool_destroy(pool);
    ib_port_release(port);
}

static void a_vanished_device_shows_in_reads_or_in_requests(void **state)
{
    uint8_t mad[IB_MAD_SIZE] = {UMAD_BASE_VERSION, UMAD_CLASS_SUBN_DIRECTED_ROUTE};
    struct ib_address to = {0};
    struct ib_port *port = open_port(false);

    (void)state;
    fake.send_result = -EIO;
    for (int i = 0; i < 100; i++)
        assert_false(ib_port_send(port, &to, mad, sizeof(mad), 0));
    fake.receive_result = -ETIMEDOUT;
    assert_null(ib_port_receive(port, IB_SMI, NULL, 1));
    assert_false(ib_port_is_broken(port));
    for (int i = 0; i < 100; i++)
        ib_port_send(port, &to, mad, sizeof(mad), CS_MS);
    assert_true(ib_port_is_broken(port));
    ib_port_release(port);

    port = open_port(false);
    fake.receive_result = -EIO;
    assert_null(ib_port_receive(port, IB_SMI, NULL, 1));
    assert_true(ib_port_is_broken(port));
    ib_port_release(port);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(ports_are_chosen_by_name_number_or_guid, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_wrong_port_is_explained, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_failure_at_any_step_undoes_the_earlier_ones, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_failure_names_the_errno_and_its_likely_cause, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(the_last_reference_closes_the_port, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_observer_claims_no_method_and_no_issm, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_port_with_the_limited_key_is_asked_for_its_family, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_long_message_is_read_and_keeps_its_address, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_vanished_device_shows_in_reads_or_in_requests, set_up,
                                        tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
