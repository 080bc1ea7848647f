/* Choosing and opening a port. The functions below stand in for libibumad's, and can fail. */
#include "fabric/attributes.h"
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
    umad_port_t ports[12];
    struct umad_device_node devices[6];
    char abi_file[32];
    char opened[64];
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
    size_t used = strlen(fake.opened);

    snprintf(fake.opened + used, sizeof(fake.opened) - used, "%s:%d ", ca_name, portnum);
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

    bool is_optional = mgmt_class == UMAD_CLASS_PERF_MGMT || mgmt_class == IB_CLASS_SYNC;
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

    assert_int_equal(ib_port_open(&(struct ib_port_options){.wish = {"mlx5_0", .observe = observe},
                                                            .abi_file = fake.abi_file},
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
        ib_port_open(&(struct ib_port_options){.wish.name = "mlx5_0", .abi_file = fake.abi_file},
                     &port, &error),
        expected);
    assert_contains(error.message, message);
    assert_null(port);
    assert_int_equal(fake.descriptors, 0);
    assert_int_equal(fake.agents, 0);
    assert_int_equal(open_files(), files);
}

static enum ib_outcome choose(const char *name, struct ib_choice *choice, struct cs_error *error)
{
    return ib_choose_port(&(struct ib_port_wanted){.name = name}, choice, error);
}

static struct ib_choice chosen(struct ib_port_wanted wish)
{
    struct ib_choice choice;
    struct cs_error error;

    assert_int_equal(ib_choose_port(&wish, &choice, &error), IB_OK);
    return choice;
}

static void assert_none_chosen(struct ib_port_wanted wish, enum ib_outcome outcome, const char *why)
{
    struct ib_choice choice;
    struct cs_error error;

    assert_int_equal(ib_choose_port(&wish, &choice, &error), outcome);
    assert_contains(error.message, why);
}

static void assert_name(struct ib_port_name name, const char *device, int number)
{
    assert_string_equal(name.device, device);
    assert_int_equal(name.number, number);
}

static void assert_client_uses(const char *wanted, const char *device, int number)
{
    struct ib_port_name name;
    struct cs_error error;

    assert_true(ib_choose_client_port(wanted, &name, &error));
    assert_name(name, device, number);
}

/* Leaves the host with mlx5_0 and an SMI device of four planes, which may come first by name. */
static void split_adapter(const char *smi, unsigned state)
{
    bool smi_is_first = strcmp(smi, "mlx5_0") < 0;
    umad_port_t port = {"mlx5_0",
                        1,
                        .state = state,
                        .capmask = htobe32(IB_CAP_SM_DISABLED),
                        .port_guid = htobe64(0x40001),
                        .link_layer = "InfiniBand"};

    memset(fake.ports, 0, sizeof(fake.ports));
    fake.ports[0] = port;
    port.capmask = 0;
    snprintf(port.ca_name, sizeof(port.ca_name), "%s", smi);
    for (port.portnum = 1; port.portnum <= 4; port.portnum++)
        fake.ports[port.portnum] = port;
    fake.devices[0] = (struct umad_device_node){&fake.devices[1], smi_is_first ? smi : "mlx5_0"};
    fake.devices[1] = (struct umad_device_node){NULL, smi_is_first ? "mlx5_0" : smi};
}

static void ports_are_chosen_by_name_number_or_guid(void **state)
{
    static const struct {
        const char *wanted;
        uint64_t guid;
    } cases[] = {
        {"", 0x40002},       {"mlx5_0", 0x40001},  {"mlx5_0:2", 0x40002},
        {"MLX5_1", 0x50001}, {"0x40002", 0x40002}, {"0000:0000:0005:0001", 0x50001},
    };
    struct ib_choice choice;
    struct cs_error error;

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        assert_int_equal(choose(cases[i].wanted, &choice, &error), IB_OK);
        assert_int_equal(choice.guid, cases[i].guid);
        assert_string_equal(choice.unmanaged.device, choice.guid == 0x50001 ? "" : "mlx5_1");
    }
}

static void a_wrong_port_is_explained(void **state)
{
    struct ib_choice choice;
    struct cs_error error;

    (void)state;
    assert_int_equal(choose("irdma0", &choice, &error), IB_REFUSED);
    assert_contains(error.message, "not an InfiniBand port");
    assert_int_equal(choose("mlx4_vf:1", &choice, &error), IB_REFUSED);
    assert_contains(error.message, "IsSMdisabled");
    assert_int_equal(choose("mlx5", &choice, &error), IB_ABSENT);
    assert_int_equal(choose("mlx5_0:3", &choice, &error), IB_ABSENT);
    assert_contains(error.message, "this host has mlx5_0:1, mlx5_0:2, mlx5_1:1");
    fake.devices[2].next = NULL;
    assert_fails_cleanly(IB_ABSENT, "no InfiniBand port");
}

static void with_no_link_all_ports_are_waited_for(void **state)
{
    struct ib_port_wanted any = {.name = ""};

    (void)state;
    fake.ports[4].state = fake.ports[5].state = FABRIC_DOWN;
    assert_none_chosen(any, IB_ABSENT, "waiting for one on mlx5_0:1, mlx5_0:2, mlx5_1:1");
    fake.ports[6] = (umad_port_t){"switch0", 0, .state = FABRIC_DOWN, .port_guid = htobe64(0x60000),
                                  .link_layer = "IB"};
    fake.devices[5].ca_name = "switch0";
    fake.devices[4].next = &fake.devices[5];
    assert_name(chosen(any).smi, "switch0", 0);
}

static void a_held_port_is_left_only_for_one_that_needs_an_sm(void **state)
{
    (void)state;
    fake.ports[4].capmask = htobe32(IB_CAP_IS_SM);
    assert_int_equal(chosen((struct ib_port_wanted){.name = ""}).guid, 0x50001);
    assert_int_equal(chosen((struct ib_port_wanted){"", .observe = true}).guid, 0x40002);
    fake.ports[5].state = FABRIC_ACTIVE;
    assert_int_equal(chosen((struct ib_port_wanted){.name = ""}).guid, 0x40002);
}

static void the_last_port_is_found_again_or_waited_for(void **state)
{
    (void)state;
    assert_int_equal(chosen((struct ib_port_wanted){"", .last = {0x50001, "mlx5_0:2", 3}}).guid,
                     0x50001);
    assert_none_chosen((struct ib_port_wanted){"", .last = {0x40001, "mlx5_0:1", 3}}, IB_ABSENT,
                       "mlx5_0:1, has no link");
    /* Its adapter was replaced; or is missing, and another has its name. */
    assert_int_equal(chosen((struct ib_port_wanted){"", .last = {0x99, "mlx5_1:1", 3}}).guid,
                     0x50001);
    assert_none_chosen((struct ib_port_wanted){"", .last = {0x99, "mlx5_1:1", 4}}, IB_ABSENT,
                       "is not there");
}

static void split_devices_are_paired_under_any_name(void **state)
{
    static const char *const smis[] = {"smi0", "a_smi"};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(smis); i++) {
        const char *names[] = {"mlx5_0", "mlx5_0:1", "0x40001", smis[i]};

        for (unsigned link = FABRIC_DOWN; link <= FABRIC_ACTIVE; link++) {
            split_adapter(smis[i], link);
            for (size_t name = 0; name < CS_COUNT(names); name++) {
                struct ib_choice choice = chosen((struct ib_port_wanted){.name = names[name]});

                assert_name(choice.smi, smis[i], 1);
                assert_name(choice.gsi, "mlx5_0", 1);
                assert_string_equal(choice.unmanaged.device, "");
                assert_int_equal(choice.host_ports, 1);
                assert_client_uses(names[name], "mlx5_0", 1);
            }
            assert_client_uses("", "mlx5_0", 1);
        }
    }
}

static void a_split_port_uses_a_plane_that_has_a_link(void **state)
{
    struct ib_port_wanted any = {.name = ""};

    (void)state;
    split_adapter("smi0", FABRIC_DOWN);
    assert_none_chosen(any, IB_ABSENT, "waiting for one on mlx5_0:1");
    fake.ports[3].state = FABRIC_INIT;
    assert_name(chosen(any).smi, "smi0", 3);
    assert_name(chosen((struct ib_port_wanted){.name = "smi0:2"}).smi, "smi0", 2);
    ib_port_release(open_port(false));
    assert_string_equal(fake.opened, "smi0:3 mlx5_0:1 ");
}

static void half_a_split_port_is_explained(void **state)
{
    struct ib_port_wanted any = {.name = ""};
    struct ib_port_name name;
    struct cs_error error;

    (void)state;
    split_adapter("smi0", FABRIC_INIT);
    fake.devices[0].next = NULL;
    assert_none_chosen(any, IB_ABSENT, "type SMI parent mlx5_0");
    assert_fails_cleanly(IB_REFUSED, "type SMI parent mlx5_0");
    fake.devices[0].ca_name = "smi0";
    assert_none_chosen(any, IB_ABSENT, "parent device");
    assert_none_chosen((struct ib_port_wanted){.name = "smi0:1"}, IB_REFUSED, "parent device");
    assert_false(ib_choose_client_port("", &name, &error));
}

static void a_client_takes_the_first_active_infiniband_port(void **state)
{
    struct ib_port_name name;
    struct cs_error error;

    (void)state;
    assert_client_uses("", "mlx4_vf", 1);
    assert_client_uses("mlx5_0", "mlx5_0", 2);
    assert_client_uses("mlx5_0:1", "mlx5_0", 1);
    assert_false(ib_choose_client_port("irdma0", &name, &error));
    assert_contains(error.message, "not an InfiniBand port");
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
        cmocka_unit_test_setup_teardown(with_no_link_all_ports_are_waited_for, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_held_port_is_left_only_for_one_that_needs_an_sm, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(the_last_port_is_found_again_or_waited_for, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(split_devices_are_paired_under_any_name, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_split_port_uses_a_plane_that_has_a_link, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(half_a_split_port_is_explained, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_client_takes_the_first_active_infiniband_port, set_up,
                                        tear_down),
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
