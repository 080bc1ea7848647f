/* The key file, and the keys that come of it. */
#include "config/config.h"
#include "tests/support/testing.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define BARE_PHRASE "correct horse # battery"
#define PHRASE "\"" BARE_PHRASE "\""

struct folder {
    char path[32];
    char *file;
};

static int make_folder(void **state)
{
    struct folder *folder = *state = cs_alloc(1, sizeof(*folder));

    snprintf(folder->path, sizeof(folder->path), "/tmp/fm-keys-XXXXXX");
    assert_non_null(mkdtemp(folder->path));
    folder->file = cs_format("%s/" CONFIG_KEY_CREDENTIAL, folder->path);
    return setenv("CREDENTIALS_DIRECTORY", folder->path, true);
}

static int remove_folder(void **state)
{
    struct folder *folder = *state;

    unlink(folder->file);
    rmdir(folder->path);
    free(folder->file);
    free(folder);
    return 0;
}

static const char *write_keys(void **state, const char *text)
{
    const struct folder *folder = *state;
    FILE *file = fopen(folder->file, "w");

    fputs(text, file);
    fclose(file);
    chmod(folder->file, S_IRUSR | S_IWUSR);
    return folder->file;
}

static uint64_t m_key_of(const struct config *config, uint64_t port_guid)
{
    struct config_m_keys keys = config_m_keys_wanted(config);

    return config_m_key_for(&keys, port_guid);
}

static struct config_secrets read_keys(const char *path)
{
    struct config_secrets secrets;
    struct cs_error error;

    if (!config_secrets_read(path, &secrets, &error))
        fail_msg("%s", error.message);
    return secrets;
}

static void every_way_to_write_it_reads_alike(void **state)
{
    static const char *const texts[] = {
        "\xef\xbb\xbf# keys\r\n\r\n  SM_KEY=0XAB\r\nM_Key_Secret =\t" PHRASE "  \r\n",
        "m_key_secret " PHRASE "\nsm_key 171 # as in opensm.conf",
        "m_key_secret: '" BARE_PHRASE "' # it's the same on both\nsm_key: '0xab'",
        "m_key_secret = \"" BARE_PHRASE "\" # \u201cnew\u201d\nsm_key = 0xab #\u00a0old",
    };
    struct config_secrets clean =
        read_keys(write_keys(state, "sm_key = 0xab\nm_key_secret = " PHRASE "\n"));

    assert_int_equal(clean.sm_key, 0xab);
    assert_int_equal(clean.sa_key, CONFIG_PUBLIC_KEY);
    for (size_t i = 0; i < CS_COUNT(texts); i++) {
        struct config_secrets other = read_keys(write_keys(state, texts[i]));

        assert_memory_equal(&other, &clean, sizeof(clean));
    }
}

static void an_error_names_the_line_and_quotes_nothing(void **state)
{
    static const char *const cases[][2] = {
        {"sm_key = 2\n0x5ec2e7\n", ":2: the line does not start with"},
        {"m_key = 5ec2e7\n", ":1: m_key must be a 64-bit number"},
        {"m_key = 0x5ec2e75ec2e75ec2e7\n", ":1: m_key must be a 64-bit number"},
        {"m_key =\n", ":1: m_key must be a 64-bit number"},
        {"m_key = 0x5ec2e7\n\nm_key = 0x5ec2e7", ":3: m_key is given twice"},
        {"peer_secret = 5ec2e7\n", ":1: peer_secret must have at least 16"},
        {"peer_secret = 5ec2e75ec2e75ec2e7 # new\n", ":1: peer_secret holds a # that may"},
        {"peer_secret = # 5ec2e75ec2e75ec2e7\n", ":1: peer_secret holds a # that may"},
        {"peer_secret = \"5ec2e75ec2e75ec2e7\n", ":1: peer_secret opens a quote"},
        {"peer_secret = 'it's 5ec2e75ec2e75ec2e7'\n", ":1: peer_secret opens a quote"},
        {"peer_secret = \u201c5ec2e75ec2e75ec2e7\u201d", ":1: the line holds a curly quote"},
        {"peer_secret = '5ec2e75ec2e7\u00a05ec2e7'", ":1: the line holds a no-break space"},
        {"m_key = 0x5ec2e7\n\ufeffsm_key = 2", ":2: the line holds an invisible character"},
        {"# 5ec2e7\n", "holds no key"},
    };
    struct config_secrets secrets = {.sm_key = 9};
    struct cs_error error;

    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        assert_false(config_secrets_read(write_keys(state, cases[i][0]), &secrets, &error));
        assert_contains(error.message, cases[i][1]);
        assert_null(strstr(error.message, "5ec2e7"));
        assert_int_equal(secrets.sm_key, 9);
    }
}

static void the_credential_is_read_if_no_file_is_named(void **state)
{
    struct config config = config_defaults();
    struct cs_error error;

    assert_int_equal(read_keys("").sm_key, CONFIG_PUBLIC_KEY);
    config.m_key = CONFIG_M_KEY_SHARED;
    assert_false(config_load_keys(&config, &error));
    assert_contains(error.message, "needs a key file with an m_key");
    assert_contains(error.message, "sudo");

    write_keys(state, "m_key = 7\n");
    assert_true(config_load_keys(&config, &error));
    assert_int_equal(m_key_of(&config, 1), 7);
    config.m_key = CONFIG_M_KEY_PER_PORT;
    assert_false(config_load_keys(&config, &error));
}

static void outside_a_unit_the_credential_is_sought_in_the_store(void **state)
{
    (void)state;
    unsetenv("CREDENTIALS_DIRECTORY");

    char *path = config_credential_path();
    assert_string_equal(path, "/etc/credstore/fm.keys");
    free(path);
}

/* The value is from Python's hmac module, by the rule in docs/operate/security.md. */
static void the_derivation_never_changes(void **state)
{
    struct config config = config_defaults();

    config.secrets = read_keys(write_keys(state, "m_key_secret = " PHRASE "\n"));
    config.m_key = CONFIG_M_KEY_PER_PORT;
    assert_int_equal(m_key_of(&config, 0x0002c90300a1b2c1), 0x3c7c482ac65fe541);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_folder, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_way_to_write_it_reads_alike),
        TEST(an_error_names_the_line_and_quotes_nothing),
        TEST(the_credential_is_read_if_no_file_is_named),
        TEST(outside_a_unit_the_credential_is_sought_in_the_store),
        TEST(the_derivation_never_changes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
