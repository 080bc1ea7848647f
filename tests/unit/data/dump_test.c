/* Reading and writing ibnetdiscover files. */
#include "cs/alloc.h"
#include "cs/random.h"
#include "fabric/format/dump.h"
#include "fabric/names.h"

#include <ctype.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static const char sample[] =
    "#\n# Topology file\n#\n"
    "# Initiated from node 00000000000000b0 port 00000000000000b2\n"
    "\nvendid=0x2c9\ndevid=0xd2f2\nsysimgguid=0xa1\nswitchguid=0xa0(a0)\n"
    "Switch\t8 \"S-00000000000000a0\"\t\t# \"#1 \"2\" lid 3\" enhanced port 0 lid 7 lmc 0\n"
    "[1]\t\"H-00000000000000b0\"[2](b2) \t\t# \"4xSDR\" lid 8 2xXDR\n"
    "[2]\t\"R-00000000000000c0\"[1](c1) \t\t# \"9\" lid 65535 4xFDR10\n"
    "[5]\t\"S-00000000000000a0\"[6]\t\t# \"#1 \"2\" lid 3\" lid 7 1xSDR\n"
    "[6]\t\"S-00000000000000a0\"[5]\t\t# \"#1 \"2\" lid 3\" lid 7 1xSDR\n"
    "\nvendid=0x2c9\ndevid=0x1021\ncaguid=0xb0\n"
    "Ca\t2 \"H-00000000000000b0\"\t\t# \"4xSDR\"\n"
    "[2](b2) \t\"S-00000000000000a0\"[1]\t\t# lid 8 lmc 2 \"#1 \"2\" lid 3\" lid 7 2xXDR\n"
    "\nvendid=0x0\ndevid=0x0\nrtguid=0xc0\n"
    "Rt\t1 \"R-00000000000000c0\"\t\t# \"9\"\n"
    "[1](c1) \t\"S-00000000000000a0\"[2]\t\t# lid 65535 lmc 0 \"#1 \"2\" lid 3\" lid 7 4xFDR10\n";

static struct fabric *parse(const char *bytes, size_t size)
{
    struct cs_error error;
    struct fabric *fabric = fabric_dump_parse(bytes, size, "net", &error);

    if (!fabric)
        fail_msg("%s", error.message);
    return fabric;
}

/* Letter case is ignored, since one variant changes the descriptions' too. */
static void expect_sample(const char *bytes, size_t size)
{
    struct fabric *fabric = parse(bytes, size);
    char *written;
    FILE *out = open_memstream(&written, &size);

    fabric_dump_write(fabric, out);
    fclose(out);
    if (strcasecmp(written, sample) != 0)
        fail_msg("it reads as:\n%s", written);
    free(written);
    fabric_release(fabric);
}

static void the_sample_is_understood(void **state)
{
    struct fabric *fabric = parse(sample, strlen(sample));
    const struct fabric_port *host = fabric_port(fabric, fabric->local_port);

    (void)state;
    assert_int_equal(fabric->node_count, 3);
    assert_string_equal(fabric_node(fabric, 0)->description, "#1 \"2\" lid 3");
    assert_true(fabric_node(fabric, 0)->switch_info.enhanced_port0);
    assert_int_equal(fabric_node(fabric, 2)->info.type, FABRIC_ROUTER);
    assert_int_equal(host->guid, 0xb2);
    assert_int_equal(host->peer, fabric_port_at(fabric, 0, 1));
    assert_int_equal(fabric_link_rate(&host->info), 400000);
    assert_int_equal(fabric_find_lid(fabric, 11), fabric->local_port);
    fabric_release(fabric);
    expect_sample(sample, strlen(sample));
}

static char *replaced(const char *text, const char *old, const char *new)
{
    const char *at = strstr(text, old);

    if (!at)
        return cs_strdup(text);

    char *rest = replaced(at + strlen(old), old, new);
    char *result = cs_format("%.*s%s%s", (int)(at - text), text, new, rest);
    free(rest);
    return result;
}

static void files_as_people_save_them_read_the_same(void **state)
{
    static const char *const changes[][2] = {
        {"\n", "\r\n"},
        {"\n", "\r"},
        {"\n", "  \n\n   "},
        {"\t", ""},
        {"#\n# Topology", "Last login: 9:00\u202fAM\n# \u201cnew\u201d\n#"},
        {"#\n# Topology", "\xef\xbb\xbf# Topology"},
        {"#\n# Topology", "[12:00:01] Switch 3 was replaced\n[root@a ~]# ibnetdiscover\n#"},
        {"4xFDR10\n", "4xFDR10 s=4 w=2\n[root@a ~]# \n[1]+ Done\n"},
        {"\nvendid", "\nChassis 1 (guid 0xa1)\n\n# Spine Nodes\nNon-Chassis Nodes\nvendid"},
        {"4xFDR10\n", "4xFDR10\n[1]+  Done  ibnetdiscover > \"net\"\n"},
        {"\n", "\n\x1b[7m--More--\x1b[27m\r\x1b[K"},
        {"\n", "\n\x1b[?2004l\x1b[0;1m"},
        {"#\n# Topology", "All links are 4xEDR\n#"},
        {"[5]", "[5][ext 3]"},
        {"2xXDR", "2X  xdr"},
        {"lid 65535", "lid 0xffff"},
        {"=0xa1", "=0000:0000:0000:00a1"},
        {"(b2)", "(00:00:00:00:00:00:00:b2)"},
        {"lid 7 4xFDR10\n", "lid 7 4xFDR10"},
        {"#\n# Topology", "[1] 4711\n[17] sshd[802]: session opened\n#"},
        {"switchguid=0xa0(a0)", "switchguid=0xa1(a1)\t# ISR9288 Line 1"},
    };

    (void)state;
    for (size_t i = 0; i < CS_COUNT(changes); i++) {
        char *text = replaced(sample, changes[i][0], changes[i][1]);

        assert_string_not_equal(text, sample);
        expect_sample(text, strlen(text));
        free(text);
    }
}

static void utf16_and_upper_case_read_the_same(void **state)
{
    char wide[2 * sizeof(sample)] = {0};

    (void)state;
    for (unsigned big_endian = 0; big_endian < 2; big_endian++) {
        memset(wide, 0, sizeof(wide));
        wide[big_endian] = '\xff';
        wide[!big_endian] = '\xfe';
        for (size_t i = 0; sample[i]; i++)
            wide[2 + 2 * i + big_endian] = (char)toupper(sample[i]);
        expect_sample(wide, sizeof(wide));
    }
}

static void ibsim_files_get_guids(void **state)
{
    const char text[] = "Switch 8 \"S1\"\n[1] \"H1\"[1]\n\nHca 1 \"H1\"\n[1] \"S1\"[1] w=4\n";
    struct fabric *fabric = parse(text, strlen(text));

    (void)state;
    assert_string_equal(fabric_node_of(fabric, fabric->local_port)->description, "H1");
    assert_int_not_equal(fabric_port(fabric, fabric->local_port)->guid,
                         fabric_port(fabric, 0)->guid);
    assert_int_not_equal(fabric_port(fabric, 0)->guid, 0);
    fabric_release(fabric);
}

static void a_broken_file_gets_its_line_and_cause(void **state)
{
    static const char *const cases[][2] = {
        {"", "net: no Switch, Ca or Rt line"},
        {"\n[1] \"A\"[1]", "net:2: this cable has no Switch"},
        {"Ca 1 \"A\"\r\n[1] \"B\"[1]", "net:2: a cable leads to \"B\", which is not in the file"},
        {"Ca 1 \"A\"\n[2] \"A\"[1]", "net:2: \"A\" has ports 1 to 1, so no port 2"},
        {"Ca 1 \"A\"\n[1] \"A\"[0]", "net:2: \"A\" has ports 1 to 1, so no port 0"},
        {"Ca 1 \"A\"\n[1] \"A\"[1]", "net:2: a port is cabled to itself"},
        {"Ca 3 \"A\"\n[1] \"A\"[2]\n[3] \"A\"[2]", "net:3: port 2 of \"A\" already has a cable"},
        {"Ca 1 \"A\"\nCa 1 \"A\"", "net:2: node \"A\" is here twice"},
        {"Switch 255 \"A\"", "net:1: a node has from 1 to 254 ports"},
        {"Switch \"A\"", "net:1: a node should read like"},
        {"Switch 8 \xe2\x80\x9cS\xe2\x80\x9d", "net:1: a node should read like"},
        {"Ca 1 \"A\"\n[1] \"S-0002c9", "net:2: a cable should read like"},
        {"Ca 1 \"A\" # \"nod", "net:1: the description has no closing quote"},
        {"Ca 2 \"A\"\n[1] \"A\"[2] # lid 70000", "net:2: the LID is not"},
        {"Ca 2 \"A\"\n[1] \"A\"[2] # lid 7 lmc 8", "net:2: the LMC is not"},
        {"Ca 2 \"A\"\n[1] \"A\"[2] # \"A\" lid 7\n4xQDR",
         "net:3: this is the rest of the line above"},
        {"Ca 2 \"A\"\n[1] \"A\"[2] # \"A\nB\" lid 7 4xQDR", "net:3: this is the rest of the line"},
        {"Ca 2 \"A\"\n[1] A[2]", "net:2: a cable should read like"},
        {"Ca 2 \"A\"\n[1] 'A' [2] # new", "net:2: a cable should read like"},
        {"Ca 2 \"A\"\n[1] \u201cA\u201d[2]", "net:2: a cable should read like"},
        {"Ca 1 \"A\" # \u201c9\u201d", "net:1: the line holds a curly quote"},
        {"Ca 2 \"A\"\n[1] \"A\"[2] #\u00a0lid 7", "net:2: the line holds a no-break space"},
        {"\n\ufeffvendid=0x2c9", "net:2: the line holds an invisible character"},
        {"caguid=2:c903:a1:b2c3", "net:1: the value is not"},
        {"caguid=0x12345678123456789", "net:1: the value is not"},
        {"Ca 1 \"A\"\n[1] \"\x1b[2J\"[1]", "net:2: a cable leads to \"?[2J\""},
    };
    struct cs_error error;

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        assert_null(fabric_dump_parse(cases[i][0], strlen(cases[i][0]), "net", &error));
        error.message[strlen(cases[i][1])] = '\0';
        assert_string_equal(error.message, cases[i][1]);
    }
    assert_null(fabric_dump_parse("\x1f\x8b\x08\0\0", 5, "net", &error));
    assert_non_null(strstr(error.message, "not text"));
    assert_null(fabric_dump_load("/dev/zero", &error));
    assert_non_null(strstr(error.message, "larger than the limit"));
}

static void a_complaint_anywhere_in_the_file_is_refused_or_loses_nothing(void **state)
{
    static const char *const complaints[] = {
        "ibwarn: [4711] _do_madrpc: recv failed: Connection timed out\n",
        "src/query_smp.c:195; umad (DR path slid 0; dlid 0; 0,1,7 Attr 0x11:0) bad status 110\n"};
    struct cs_error error;

    (void)state;
    for (size_t i = 0; i < CS_COUNT(complaints) * sizeof(sample); i++) {
        int at = (int)(i % sizeof(sample));
        char *text = cs_format("%.*s%s%s", at, sample, complaints[i / sizeof(sample)], sample + at);
        struct fabric *fabric = fabric_dump_parse(text, strlen(text), "net", &error);

        if (fabric) {
            struct fabric *whole = parse(sample, strlen(sample));

            assert_int_equal(fabric->port_count, whole->port_count);
            FABRIC_EACH_PORT(port, whole) {
                const struct fabric_port *got = fabric_port(fabric, port);
                const struct fabric_port *wanted = fabric_port(whole, port);

                if (got->info.settings.lid != wanted->info.settings.lid ||
                    got->peer != wanted->peer || got->guid != wanted->guid ||
                    got->info.speed != wanted->info.speed)
                    fail_msg("something is lost from:\n%s", text);
            }
            fabric_release(whole);
        }
        fabric_release(fabric);
        free(text);
    }
}

static void a_file_that_ends_within_its_last_cable_is_refused(void **state)
{
    const char *last_node = strstr(sample, "\"9\"\n[1]") + strlen("\"9\"");
    const char *first_cut = strstr(last_node, "# lid 6") + strlen("# lid 6");
    struct cs_error error;

    (void)state;
    assert_null(fabric_dump_parse(sample, (size_t)(last_node - sample), "net", &error));
    assert_non_null(strstr(error.message, "cut short"));
    for (const char *end = first_cut; end <= strrchr(sample, 'x'); end++) {
        assert_null(fabric_dump_parse(sample, (size_t)(end - sample), "net", &error));
        assert_memory_equal(error.message, "net:26: ", strlen("net:26: "));
    }
}

static void a_damaged_file_is_refused_or_consistent(void **state)
{
    struct cs_random random = {1};
    struct cs_error error;
    unsigned refused = 0;

    (void)state;
    for (unsigned round = 0; round < 5000; round++) {
        char text[sizeof(sample)];
        size_t size = round % 2 ? sizeof(text) - 1 : cs_random_below(&random, sizeof(text));

        memcpy(text, sample, sizeof(text));
        text[cs_random_below(&random, sizeof(text))] = sample[cs_random_below(&random, size)];

        struct fabric *fabric = fabric_dump_parse(text, size, "net", &error);
        refused += !fabric;
        for (fabric_port_id port = 0; fabric && port < fabric->port_count; port++) {
            fabric_port_id peer = fabric_peer(fabric, port);

            assert_true(peer == FABRIC_NONE || fabric_peer(fabric, peer) == port);
        }
        fabric_release(fabric);
    }
    assert_in_range(refused, 1000, 4500);
}

static void built_in_nodes_are_no_computers_and_hide_no_name(void **state)
{
    static const char text[] =
        "Switch 8 \"S-00000000000000a0\" # \"MF0;leaf1:Q3400_RA/U1\"\n"
        "[1] \"H-00000000000000b0\"[1]\n[2] \"R-00000000000000c0\"[1]\n"
        "[3] \"R-00000000000000d0\"[1]\n[4] \"H-00000000000000e0\"[1]\n"
        "[5] \"H-00000000000000f0\"[1]\n"
        "\nCa 1 \"H-00000000000000b0\" # \"gpu1 mlx5_0\"\n"
        "\nRt 1 \"R-00000000000000c0\" # \"a router with cables\"\n"
        "\nRt 1 \"R-00000000000000d0\" # \"MF0;leaf1:Q3400_RA/U1/RT\"\n"
        "\nCa 1 \"H-00000000000000e0\" # \"Mellanox Technologies Aggregation Node\"\n"
        "\nvendid=0x2c9\ndevid=0xcf09\nCa 1 \"H-00000000000000f0\" # \"renamed by a map\"\n";
    struct fabric *fabric = parse(text, strlen(text));
    struct fabric_match leaf, router;

    (void)state;
    for (int is_indexed = 0; is_indexed < 2; is_indexed++) {
        assert_true(fabric_knows(fabric, "leaf1", &leaf));
        assert_true(fabric_knows(fabric, "MF0;leaf1:Q3400_RA/U1/RT", &router));
        assert_true(fabric_on_switch(fabric, leaf.port));
        assert_int_equal(router.port, fabric_peer(fabric, leaf.port + 3));
        fabric_index_names(fabric);
    }
    for (unsigned port = 1; port <= 5; port++) {
        assert_int_not_equal(fabric_host_on(fabric, leaf.port + port), FABRIC_NONE);
        assert_int_equal(fabric_computer_on(fabric, leaf.port + port) != FABRIC_NONE, port <= 2);
    }
    fabric_release(fabric);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sample_is_understood),
        cmocka_unit_test(files_as_people_save_them_read_the_same),
        cmocka_unit_test(utf16_and_upper_case_read_the_same),
        cmocka_unit_test(built_in_nodes_are_no_computers_and_hide_no_name),
        cmocka_unit_test(ibsim_files_get_guids),
        cmocka_unit_test(a_broken_file_gets_its_line_and_cause),
        cmocka_unit_test(a_complaint_anywhere_in_the_file_is_refused_or_loses_nothing),
        cmocka_unit_test(a_file_that_ends_within_its_last_cable_is_refused),
        cmocka_unit_test(a_damaged_file_is_refused_or_consistent),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
