/* The list of findings, as a sweep's summary and as the full account of `fmctl health`. */
#include "fabric/finding.h"
#include "tests/support/testing.h"

#include <string.h>

static void each_code_has_a_name_of_its_own(void **state)
{
    (void)state;
    for (enum fabric_finding_code code = 0; code < FINDING_CODES; code++) {
        const char *name = fabric_finding_code_name(code);

        assert_int_equal(strspn(name, "abcdefghijklmnopqrstuvwxyz2-"), strlen(name));
        for (enum fabric_finding_code other = 0; other < code; other++)
            assert_string_not_equal(name, fabric_finding_code_name(other));
    }
}

static void a_full_summary_still_lists_what_is_inherited_first(void **state)
{
    struct fabric_findings findings = {0};

    (void)state;
    for (unsigned i = 0; i < 2 * FABRIC_FEW_FINDINGS; i++)
        fabric_findings_add(&findings, FABRIC_FAULT, FINDING_SMP_REFUSED, "node %u", i / 2);
    assert_int_equal(findings.faults, FABRIC_FEW_FINDINGS);
    assert_int_equal(findings.unlisted, 0);

    fabric_findings_add(&findings, FABRIC_NOTICE, FINDING_ADAPTIVE_ROUTING_ON, "a switch");
    assert_int_equal(findings.listed, FABRIC_FEW_FINDINGS);
    assert_int_equal(findings.unlisted, 1);
    assert_int_equal(findings.inherited, 1);
    assert_int_equal(findings.items[0].code, FINDING_ADAPTIVE_ROUTING_ON);
    assert_string_equal(findings.items[1].text, "node 0");
    assert_null(findings.grown);
}

static void a_flood_of_one_kind_hides_no_other(void **state)
{
    struct fabric_findings findings = {0};
    struct fabric_finding slow = {.severity = FABRIC_WARNING, .code = FINDING_LINK_SLOW};
    struct fabric_finding silent = {.severity = FABRIC_NOTICE, .code = FINDING_NODE_SILENT};

    (void)state;
    for (unsigned i = 0; i < FABRIC_MOST_OF_A_KIND + 5; i++)
        fabric_findings_append(&findings, &slow, "link %u", i);
    fabric_findings_append(&findings, &silent, "a switch");
    fabric_findings_regrade(&findings, FABRIC_MOST_OF_A_KIND, FABRIC_FAULT);
    fabric_findings_rank(&findings);

    assert_int_equal(findings.listed, FABRIC_MOST_OF_A_KIND + 1);
    assert_int_equal(findings.unlisted, 5);
    assert_int_equal(findings.faults, 1);
    assert_int_equal(fabric_findings_count(&findings, FABRIC_WARNING), FABRIC_MOST_OF_A_KIND + 5);
    assert_int_equal(fabric_findings_count(&findings, FABRIC_NOTICE), 0);
    assert_int_equal(fabric_finding_at(&findings, 0)->code, FINDING_NODE_SILENT);
    assert_string_equal(fabric_finding_at(&findings, 1)->text, "link 0");
    assert_string_equal(fabric_finding_at(&findings, FABRIC_MOST_OF_A_KIND)->text, "link 199");
    fabric_findings_free(&findings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_code_has_a_name_of_its_own),
        cmocka_unit_test(a_full_summary_still_lists_what_is_inherited_first),
        cmocka_unit_test(a_flood_of_one_kind_hides_no_other),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
