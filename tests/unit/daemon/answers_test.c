/* Names, lost links, events, and the times that `fmctl events` takes. */
#include "cli/common/common.h"
#include "daemon/state/events.h"
#include "health/judge.h"
#include "tests/support/rig.h"

#include <stdio.h>

#define HOUR (3600 * CS_SECOND)

static struct fabric_name_map *parse_map(const char *text, struct cs_error *error)
{
    char *copy = cs_strdup(text);
    struct fabric_name_map *map = fabric_name_map_parse(copy, "map", error);

    free(copy);
    return map;
}

static void a_name_map_is_read_in_the_forms_that_sites_write(void **state)
{
    static const char *const lines[] = {
        "0x0002c90300080e84 \"rack 7\"",
        "# comment\n\n  0X2C90300080E84\t\"rack 7\"   # top\n",
        "H-0002c90300080e84 rack 7 # unquoted",
        "2c90300080e84 = 'rack 7'",
        "0x0002c90300080e84,\"rack 7\" # \u201ctop\u201d",
        "\"S-0002c90300080e84\" \" rack 7 \"",
        "0002:c903:0008:0e84 \"rack 7\"\n0x0002c90300080e84 \"later\"",
    };
    struct cs_error error;

    (void)state;
    for (size_t i = 0; i < CS_COUNT(lines); i++) {
        struct fabric_name_map *map = parse_map(lines[i], &error);

        assert_non_null(map);
        assert_string_equal(fabric_name_map_get(map, 0x0002c90300080e84), "rack 7");
        assert_null(fabric_name_map_get(map, 1));
        fabric_name_map_release(map);
    }
}

static void a_bad_line_of_a_name_map_is_named(void **state)
{
    static const char *const cases[][2] = {
        {"0x1 a\nleaf 0x2", "map:2: a line must start with a GUID"},
        {"\n0x1,\u201crack 7\u201d", "map:2: the line holds a curly quote"},
        {"0x1 rack\u00a07", "map:1: the line holds a no-break space"},
        {"0x1 \"open", "map:1: the name's closing quote"},
        {"\n\n0x1 # none", "map:3: a name must follow"},
        {"0x10002c90300080e84 a", "map:1: a line must start"},
    };
    struct cs_error error;

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        assert_null(parse_map(cases[i][0], &error));
        assert_contains(error.message, cases[i][1]);
    }
}

static void a_key_file_taken_for_a_name_map_is_not_quoted(void **state)
{
    static const char *const texts[] = {"sm_key 0x5ec2e7", "sm_key=0x5ec2e7", "0x5ec2e7",
                                        "0x5ec2e7 \"", "5ec2e7z x"};
    struct cs_error error;

    (void)state;
    for (size_t i = 0; i < CS_COUNT(texts); i++) {
        assert_null(parse_map(texts[i], &error));
        assert_null(strstr(error.message, "5ec2e7"));
    }
}

static void a_known_node_s_missing_port_is_named(void **state)
{
    static const char *const cases[][2] = {
        {"b:1", "port 1 has no link to this subnet"},
        {"a:9", "has no port 9"},
        {"left:200", "has no port 200"},
    };
    struct fabric *fabric = two_switches();
    struct fabric_match match;
    struct cs_error error;

    (void)state;
    fabric_unlink(fabric, port_named(fabric, "b", 1));
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        assert_false(fabric_lookup(fabric, cases[i][0], &match, &error));
        assert_contains(error.message, cases[i][1]);
    }
    fabric_release(fabric);
}

static void the_index_finds_what_a_walk_finds(void **state)
{
    static const char *const names[] = {"a",      "b",   "B",      "c",    "gpu1", "GPU1",
                                        "gpu1 x", "d",   "left:7", "e",    "",     "rig",
                                        "twin",   "c:1", "gpu1:2", "x?[2J"};
    struct fabric *fabric = two_switches();
    struct fabric_match match;
    struct cs_error error;
    char *text = cs_format(FABRIC_GUID " \"gpu1 x\"\n" FABRIC_GUID " b\n" FABRIC_GUID " x\033[2J",
                           fabric_node(fabric, node_named(fabric, "a"))->info.guid,
                           fabric_node(fabric, node_named(fabric, "c"))->info.guid,
                           fabric_node(fabric, node_named(fabric, "d"))->info.guid);
    struct fabric_name_map *map = parse_map(text, &error);
    fabric_port_id c = port_named(fabric, "c", 1);

    (void)state;
    fabric_use_name_map(fabric, map);

    struct fabric *indexed = fabric_copy(fabric);
    fabric_index_names(indexed);
    for (size_t i = 0; i < CS_COUNT(names); i++) {
        struct fabric_match walked;
        bool found = fabric_lookup(fabric, names[i], &walked, &error);

        assert_int_equal(fabric_lookup(indexed, names[i], &match, &error), found);
        assert_true(!found || match.port == walked.port);
    }
    /* The map's name counts for more than another node's description. */
    assert_true(fabric_knows(indexed, "b", &match) && match.port == c);
    assert_true(fabric_knows(indexed, "x?[2J", &match));
    fabric_release(indexed);
    fabric_release(fabric);
    fabric_name_map_release(map);
    free(text);
}

static void a_lost_link_is_kept_for_a_day_or_until_it_returns(void **state)
{
    struct fabric *whole = two_switches();
    struct fabric *cut = fabric_copy(whole);
    struct health_lost_links lost_links = {0};
    struct fabric_match match;

    (void)state;
    fabric_unlink(cut, port_named(cut, "c", 1));
    health_lost_links_update(&lost_links, whole, 0);
    assert_null(lost_links.links);
    health_lost_links_update(&lost_links, cut, HOUR);
    health_lost_links_update(&lost_links, whole, 2 * HOUR);
    assert_null(lost_links.links);

    health_lost_links_update(&lost_links, cut, 3 * HOUR);
    health_lost_links_update(&lost_links, cut, 26 * HOUR);
    assert_true(fabric_knows(lost_links.links, "c", &match));
    assert_int_equal(lost_links.lost_at[match.port], 3 * HOUR);
    assert_false(fabric_knows(lost_links.links, "d", &match));
    health_lost_links_update(&lost_links, cut, 27 * HOUR);
    assert_null(lost_links.links);
    health_lost_links_free(&lost_links);
    fabric_release(cut);
    fabric_release(whole);
}

static void a_standby_warns_only_of_a_master_that_is_a_stranger(void **state)
{
    static const struct {
        bool is_fm, key_differs, knows_settings;
        unsigned warnings, notices;
    } cases[] = {
        {false, false, false, 1, 0},
        {true, true, false, 1, 0},
        {true, false, false, 0, 1},
        {true, false, true, 0, 0},
    };

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        struct sm_listed master = {
            .peer = {.guid = 1, .info.act_count = cases[i].is_fm ? sm_next_act_count(0) : 1},
            .key_differs = cases[i].key_differs,
            .knows_settings = cases[i].knows_settings,
        };
        struct sm_role role = {.state = IB_SM_STANDBY, .has_other = true, .other = master.peer};
        struct fabric_findings findings = {0};

        health_judge_managers(&role, &(struct sm_list){1, &master}, NULL, false, &findings);
        assert_int_equal(fabric_findings_count(&findings, FABRIC_WARNING), cases[i].warnings);
        assert_int_equal(fabric_findings_count(&findings, FABRIC_NOTICE), cases[i].notices);
        fabric_findings_free(&findings);
    }
}

static void virtual_ports_are_warned_of_once_by_host_name(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    rig_plant(rig, "c", 1, IB_PORT_CAPABILITIES,
              rig_field(rig, "c", 1, IB_PORT_CAPABILITIES) | IB_CAP_MASK2);
    rig_plant(rig, "c", 1, IB_PORT_CAPABILITIES2, IB_CAP2_VIRTUALIZATION);

    struct manager *manager = rig_bring_up(rig, "a");
    sm_request_sweep(manager->sm);
    rig_await_sweep(manager);
    assert_int_equal(
        rig_times_logged(manager, "SR-IOV functions stay down on 1 port, such as \"c\""), 1);
    rig_destroy(rig);
}

static void write_nowhere(void *sink, enum cs_log_level level, const char *line)
{
    (void)sink, (void)level, (void)line;
}

static const json_t *member_of_event(const json_t *answer, size_t index, const char *key)
{
    return json_object_get(json_array_get(json_object_get(answer, "events"), index), key);
}

static void events_are_bounded_and_outlast_a_restart_and_damage(void **state)
{
    struct store *store = store_create();
    struct cs_log log = {.level = CS_LOG_ERROR, .write = write_nowhere};
    struct daemon_events *events = daemon_events_create(&log);
    uint8_t highest[8];

    (void)state;
    daemon_events_keep_in(events, store);
    for (unsigned i = 1; i <= DAEMON_MOST_EVENTS + 5; i++) {
        cs_log(&log, CS_LOG_INFO, "line %u", i);
        cs_log(&log, CS_LOG_DEBUG, "not an event");
    }
    daemon_events_destroy(events);
    memset(highest, UINT8_MAX, sizeof(highest));
    store_remove(store, STORE_EVENT, (struct store_bytes){"\0\0\0\0\0\0\0\6", 8});
    assert_true(
        store_put(store, STORE_EVENT, STORE_BYTES(highest), STORE_BYTES("\0\0\0\0\0\0\0\0\0x")));

    events = daemon_events_create(&log);
    cs_log(&log, CS_LOG_WARNING, "starts");
    daemon_events_keep_in(events, store);
    cs_log(&log, CS_LOG_WARNING, "runs");
    assert_int_equal(store_count(store, STORE_EVENT), DAEMON_MOST_EVENTS);

    json_t *answer = daemon_events_list(events, (struct daemon_event_filter){.most = 3});
    assert_string_equal(json_string_value(member_of_event(answer, 0, "text")), "line 10005");
    assert_string_equal(json_string_value(member_of_event(answer, 1, "text")), "starts");
    assert_int_equal(json_integer_value(member_of_event(answer, 2, "id")), DAEMON_MOST_EVENTS + 7);
    assert_int_equal(json_integer_value(json_object_get(answer, "earlier_not_listed")),
                     DAEMON_MOST_EVENTS - 3);
    json_decref(answer);
    daemon_events_destroy(events);
    store_destroy(store);
}

static void since_takes_durations_times_and_dates(void **state)
{
    static const time_t now = 1740837600; /* 2025-03-01 15:00 in the zone below */
    static const struct {
        const char *text;
        int minutes_ago;
    } cases[] = {
        {"120", 2},
        {"10m", 10},
        {"10min", 10},
        {"2h", 120},
        {"2d", 2880},
        {"14:30", 30},
        {"16:00:00", 23 * 60},
        {"2025-03-01", 900},
        {"2025-03-01 14:30", 30},
        {"2025-03-01T13:30:00.123Z", 30},
        {"2025-03-01T16:30+03:00", 30},
    };
    static const char *const bad[] = {"", "soon", "-5", "25:00", "2025-13-01", "14:30 sharp"};
    struct cs_error error;
    uint64_t since_ms;

    (void)state;
    setenv("TZ", "CET-1", 1);
    tzset();
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        if (!cli_parse_since(cases[i].text, now, &since_ms, &error))
            fail_msg("%s", error.message);
        assert_int_equal(since_ms / 1000, now - 60L * cases[i].minutes_ago);
    }
    for (size_t i = 0; i < CS_COUNT(bad); i++)
        assert_false(cli_parse_since(bad[i], now, &since_ms, &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_map_is_read_in_the_forms_that_sites_write),
        cmocka_unit_test(a_bad_line_of_a_name_map_is_named),
        cmocka_unit_test(a_key_file_taken_for_a_name_map_is_not_quoted),
        cmocka_unit_test(a_known_node_s_missing_port_is_named),
        cmocka_unit_test(the_index_finds_what_a_walk_finds),
        cmocka_unit_test(a_lost_link_is_kept_for_a_day_or_until_it_returns),
        cmocka_unit_test(a_standby_warns_only_of_a_master_that_is_a_stranger),
        cmocka_unit_test(virtual_ports_are_warned_of_once_by_host_name),
        cmocka_unit_test(events_are_bounded_and_outlast_a_restart_and_damage),
        cmocka_unit_test(since_takes_durations_times_and_dates),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
