/* Untrusted text: cleaning it, parsing it, and finding nodes by it. */
#include "cs/random.h"
#include "cs/text.h"
#include "fabric/names.h"
#include "tests/support/build.h"
#include "tests/support/testing.h"

#include <jansson.h>

static void control_characters_and_broken_sequences_become_marks(void **state)
{
    static const char *const cases[][2] = {
        {"a\x1b[2Jb\r\n\t\x7f", "a?[2Jb????"},
        {"gr\xc3\xbc\xc3\x9f \xe2\x82\xac", "gr\xc3\xbc\xc3\x9f \xe2\x82\xac"},
        {"\xc2\x9b|\xe2\x80\xa8|\xc0\xaf|\xed\xa0\x80|\xff|\xe2\x82", "?|?|??|???|?|??"},
    };
    char clean[64];

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        cs_text_clean(clean, sizeof(clean), cases[i][0], strlen(cases[i][0]));
        assert_string_equal(clean, cases[i][1]);
    }
}

static void any_bytes_cut_anywhere_can_go_into_json(void **state)
{
    struct cs_random random = {1};

    (void)state;
    for (int run = 0; run < 20000; run++) {
        char raw[12];
        char clean[12];

        for (size_t i = 0; i < sizeof(raw); i++)
            raw[i] = (char)(cs_random_next(&random) | (run % 2 ? 0x80 : 0));
        cs_text_clean(clean, 1 + cs_random_below(&random, sizeof(clean)), raw, sizeof(raw));

        json_t *text = json_string(clean);
        assert_non_null(text);
        json_decref(text);
    }
}

static void numbers_are_whole_and_never_octal(void **state)
{
    static const char *const wrong[] = {
        "", "0x", "-1", "+1", "1 ", "1.0", "0x0x1", "12a", "18446744073709551616"};
    uint64_t number;

    (void)state;
    assert_true(cs_parse_number("010", &number) && number == 10);
    assert_true(cs_parse_number("0XfF", &number) && number == 255);
    for (size_t i = 0; i < CS_COUNT(wrong); i++)
        assert_false(cs_parse_number(wrong[i], &number));
}

static void a_bare_guid_may_lack_its_leading_zeros_but_no_other_digit(void **state)
{
    static const char whole[] = "0002c90300a1b2c3";
    uint64_t guid;

    (void)state;
    assert_true(cs_parse_guid("2c90300a1b2c3", &guid));
    assert_int_equal(guid, 0x0002c90300a1b2c3);
    for (int lost = 0; whole[lost]; lost++) {
        char typed[2 * sizeof(whole)];

        snprintf(typed, sizeof(typed), "%.*s%s", lost, whole, whole + lost + 1);
        assert_false(cs_parse_guid(typed, &guid));
    }
}

static void the_dialect_decides_what_digits_alone_mean(void **state)
{
    /* For fm, OpenSM and the diagnostics; 0 if it is refused. */
    static const struct {
        const char *text;
        uint64_t guids[3];
    } cases[] = {
        {"0x11", {0x11, 0x11, 0x11}},
        {"0011750100000010", {0x0011750100000010, 0x0011750100000010, 0x0011750100000010}},
        {"4913717464548711", {0, 4913717464548711, 0x4913717464548711}},
        {"11750101234567", {0, 11750101234567, 11750101234567}},
        {"017", {17, 017, 17}},
        {"001175010170123", {0, 0, 0}},
        {"node7", {0, 0, 0}},
    };
    struct cs_error error;
    uint64_t guid;

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        for (enum cs_guid_dialect dialect = CS_GUID_FM; dialect <= CS_GUID_DIAGS; dialect++)
            assert_int_equal(cs_read_guid(cases[i].text, dialect, &guid, &error) ? guid : 0,
                             cases[i].guids[dialect]);
    }
}

static struct fabric *named_fabric(void)
{
    struct fabric *fabric = fabric_create();
    fabric_lid lid = 10;

    add_switch(fabric, "MF0;core-1:MQM8700/U1", 8);
    add_host(fabric, "gpu7 mlx5_0", 2);
    add_host(fabric, "gpu7 mlx5_1", 1);
    add_host(fabric, "gpu70 HCA-1", 1);
    cable(fabric, "gpu7 mlx5_0", 1, "MF0;core-1:MQM8700/U1", 1);
    cable(fabric, "gpu7 mlx5_0", 2, "MF0;core-1:MQM8700/U1", 2);
    cable(fabric, "gpu7 mlx5_1", 1, "MF0;core-1:MQM8700/U1", 3);
    cable(fabric, "gpu70", 1, "MF0;core-1:MQM8700/U1", 4);
    FABRIC_EACH_PORT(port, fabric) {
        if (fabric_is_end_port(fabric, port))
            fabric_edit_port(fabric, port)->info.settings.lid = lid++;
    }
    fabric_index_lids(fabric);
    return fabric;
}

static void nodes_are_found_however_they_are_named(void **state)
{
    static const struct {
        const char *name;
        fabric_lid lid;
    } cases[] = {
        {"core-1", 10},
        {"MF0;core-1:MQM8700/U1", 10},
        {"core-1:3", 10},
        {"gpu7 mlx5_0", 11},
        {" GPU7 MLX5_1 ", 13},
        {"gpu7 mlx5_0:2", 12},
        {"gpu70", 14},
        {"12", 12},
        {"0xc", 12},
        {"0x0002c90300001010", 11},
        {"0x2c90300001012", 12},
        {"0002:c903:0000:1012", 12},
        {"0002C90300001012", 12},
    };
    struct fabric *fabric = named_fabric();
    struct fabric_match match;
    struct cs_error error;

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        struct fabric_directory *directory = fabric_directory_create(fabric);
        struct fabric_match indexed;

        assert_true(fabric_directory_find(directory, cases[i].name, &indexed, &error));
        fabric_directory_destroy(directory);
        assert_true(fabric_lookup(fabric, cases[i].name, &match, &error));
        assert_memory_equal(&indexed, &match, sizeof(match));
        assert_int_equal(match.lid, cases[i].lid);
        assert_int_equal(fabric_find_lid(fabric, match.lid), match.port);
    }
    fabric_release(fabric);
}

static void an_unclear_name_is_never_guessed(void **state)
{
    static const char *const cases[][2] = {
        {"gpu7", "fits 2 nodes"},
        {"gpu7:1", "fits 2 nodes"},
        {"gpu70 HCA-2", "nearest name is \"gpu70 HCA-1\""},
        {"gou70", "nearest name is \"gpu70 HCA-1\""},
        {"99", "no node has the LID or GUID 99"},
        {"gpu70:2", "port 2"},
        {"", "no node is called"},
    };
    struct fabric *fabric = named_fabric();
    struct fabric_match match;
    struct cs_error error;

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        struct fabric_directory *directory = fabric_directory_create(fabric);

        assert_false(fabric_directory_find(directory, cases[i][0], &match, &error));
        fabric_directory_destroy(directory);
        assert_false(fabric_lookup(fabric, cases[i][0], &match, &error));
        assert_contains(error.message, cases[i][1]);
    }
    fabric_release(fabric);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(control_characters_and_broken_sequences_become_marks),
        cmocka_unit_test(any_bytes_cut_anywhere_can_go_into_json),
        cmocka_unit_test(numbers_are_whole_and_never_octal),
        cmocka_unit_test(the_dialect_decides_what_digits_alone_mean),
        cmocka_unit_test(a_bare_guid_may_lack_its_leading_zeros_but_no_other_digit),
        cmocka_unit_test(nodes_are_found_however_they_are_named),
        cmocka_unit_test(an_unclear_name_is_never_guessed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
