/* From a hostlist to servers and their rails. */
#include "cs/random.h"
#include "fabric/servers.h"
#include "tests/support/build.h"
#include "tests/support/testing.h"

#include <inttypes.h>

static char *expand(const char *list)
{
    struct cs_error error;
    size_t count, size;
    struct cs_host_name *names = cs_hostlist_read(list, &count, &error);
    char *text;

    if (!names)
        return cs_strdup(error.message);

    FILE *out = cs_stream_open(&text, &size);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "%s%s", i ? " " : "", names[i].text);
    cs_stream_close(out);
    free(names);
    return text;
}

static void a_hostlist_keeps_its_order_and_its_padding(void **state)
{
    static const char *const cases[][2] = {
        {"gpu[09-11,3],login", "gpu09 gpu10 gpu11 gpu3 login"},
        {"n[8-10]-ib", "n8-ib n9-ib n10-ib"},
        {"r[1-2]n[01-02]", "r1n01 r1n02 r2n01 r2n02"},
        {" b\r\n\r\na , c[ 2, 1 ],", "b a c2 c1"},
        {"x\x1b[1]", "x?1"},
    };

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        char *names = expand(cases[i][0]);

        assert_string_equal(names, cases[i][1]);
        free(names);
    }
}

static void a_bad_hostlist_is_refused_with_its_place_and_cause(void **state)
{
    static const char *const cases[][2] = {
        {" ,\n", "is empty"},
        {"a,n[1-4", "\"n[1-4\" lacks a closing"},
        {"n1-4],b", "\"n1-4]\" lacks an opening"},
        {"n[4-1]", "runs backwards"},
        {"n[]", "must have numbers"},
        {"n[1,]", "must have numbers"},
        {"n[a-c]", "must have numbers"},
        {"n[1[2]]", "must have numbers"},
        {"n[1-99999999999]", "must have numbers"},
        {"n[0-999999999][0-999999999]", "more than 65536"},
        {"a\xc2\xa0"
         "b",
         "space"},
    };

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        char *message = expand(cases[i][0]);

        assert_contains(message, cases[i][1]);
        free(message);
    }
}

static void any_text_gives_names_that_can_be_written_and_read_again(void **state)
{
    struct cs_random random = {1};
    unsigned valid = 0;

    (void)state;
    for (unsigned round = 0; round < 20000; round++) {
        static const char alphabet[] = "n0019[[]]-,, ";
        char list[16] = {0}, *written;
        struct cs_error error;
        size_t count, again, size;

        for (size_t i = cs_random_below(&random, sizeof(list)); i > 0; i--)
            list[i - 1] = alphabet[cs_random_below(&random, sizeof(alphabet) - 1)];

        struct cs_host_name *names = cs_hostlist_read(list, &count, &error);
        if (!names)
            continue;

        const char **texts = cs_alloc(count, sizeof(*texts));
        FILE *out = cs_stream_open(&written, &size);
        for (size_t i = 0; i < count; i++)
            texts[i] = names[i].text;
        cs_hostlist_write(texts, count, out);
        cs_stream_close(out);

        struct cs_host_name *read = cs_hostlist_read(written, &again, &error);
        assert_in_range(again, 1, count);
        for (size_t i = 0; i < again; i++)
            assert_string_equal(read[i].text, texts[i]);
        valid++;
        free(read);
        free(written);
        free(texts);
        free(names);
    }
    assert_true(valid > 1000);
}

static struct fabric *fabric_of(const char *const *hosts, unsigned count)
{
    struct fabric *fabric = fabric_create();
    fabric_node_id leaf = add_switch(fabric, "gpu9 leaf", count);

    for (unsigned i = 0; i < count; i++) {
        fabric_node_id host = add_host(fabric, hosts[i], 1);

        fabric_link(fabric, fabric_port_at(fabric, leaf, i + 1), fabric_port_at(fabric, host, 1));
    }
    return fabric;
}

static struct fabric_servers find(const struct fabric *fabric, const char *list)
{
    struct cs_error error;
    size_t count;
    struct cs_host_name *names = cs_hostlist_read(list, &count, &error);
    struct fabric_servers servers = fabric_servers_find(fabric, names, count);

    free(names);
    return servers;
}

static void adapters_keep_their_rails_whatever_is_missing_or_named_otherwise(void **state)
{
    static const char *const hosts[] = {"gpu1 mlx5_10",
                                        "gpu1 mlx5_2",
                                        "gpu1 mlx5_0",
                                        "GPU2.example.org mlx5_10",
                                        "GPU2.example.org mlx5_0",
                                        "gpu3 HCA-2",
                                        "gpu3 HCA-1",
                                        "gpu10 mlx5_0",
                                        "Mellanox Technologies Aggregation Node"};
    /* Indexes into those, plus 1. */
    static const unsigned expected[] = {5, 0, 4, 3, 2, 1, 7, 6, 0};
    struct fabric *fabric = fabric_of(hosts, CS_COUNT(hosts));
    struct fabric_servers servers = find(fabric, "gpu2,gpu9,gpu1,Gpu2,gpu3.example.org,Mellanox");

    (void)state;
    assert_int_equal(servers.count, 3);
    assert_int_equal(servers.rails, 3);
    for (size_t i = 0; i < CS_COUNT(expected); i++)
        assert_int_equal(
            servers.guids[i],
            expected[i] ? fabric_port(fabric, fabric_port_at(fabric, expected[i], 1))->guid : 0);
    assert_int_equal(servers.unknown_count, 2);
    assert_int_equal(servers.unknown[0], 1);
    assert_int_equal(servers.unknown[1], 5);
    fabric_servers_free(&servers);
    fabric_release(fabric);
}

static void a_factory_description_is_no_server_but_a_guid_is(void **state)
{
    const char *hosts[FABRIC_MOST_RAILS + 1];

    (void)state;
    for (size_t i = 0; i < CS_COUNT(hosts); i++)
        hosts[i] = "MT4123 ConnectX6 Mellanox Technologies";

    struct fabric *fabric = fabric_of(hosts, CS_COUNT(hosts));
    uint64_t guid = fabric_port(fabric, fabric_port_at(fabric, 4, 1))->guid;
    char *list = cs_format("MT4123,%#" PRIx64, guid);
    struct fabric_servers servers = find(fabric, list);

    assert_int_equal(servers.count, 1);
    assert_int_equal(servers.guids[0], guid);
    assert_int_equal(servers.unknown_count, 1);
    free(list);
    fabric_servers_free(&servers);
    fabric_release(fabric);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hostlist_keeps_its_order_and_its_padding),
        cmocka_unit_test(a_bad_hostlist_is_refused_with_its_place_and_cause),
        cmocka_unit_test(any_text_gives_names_that_can_be_written_and_read_again),
        cmocka_unit_test(adapters_keep_their_rails_whatever_is_missing_or_named_otherwise),
        cmocka_unit_test(a_factory_description_is_no_server_but_a_guid_is),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
