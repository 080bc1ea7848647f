#include "cli/check.h"

#include "config/exposure.h"
#include "cs/text.h"
#include "daemon/state/options.h"

static void add_setting(void *answer, const char *path, const char *value, bool is_default)
{
    json_object_set_new(json_object_get(answer, "settings"), path, json_string(value));
    if (!is_default)
        json_object_set_new(json_object_get(answer, "changed"), path, json_string(value));
}

static void add_warning(void *answer, const char *warning)
{
    json_array_append_new(json_object_get(answer, "warnings"), json_string(warning));
}

static void add_exposure(void *answer, const char *exposure)
{
    json_array_append_new(json_object_get(answer, "open"), json_string(exposure));
}

json_t *cli_check(const struct cli_options *options, const char *path)
{
    struct config config;
    struct config_errors errors;
    char hash[CONFIG_HASH_SIZE];
    char room[PATH_MAX];
    char shown[PATH_MAX];
    const char *file = path ? path : daemon_default_config_file(options->run_dir, room);
    bool valid = config_read(file, &config, &errors);

    /* A path need not be UTF-8, but JSON must. */
    cs_text_clean(shown, sizeof(shown), file, sizeof(shown));

    json_t *answer =
        json_pack("{sb ss s[] s[]}", "valid", valid, "config_file", shown, "errors", "warnings");
    for (size_t i = 0; i < errors.count; i++)
        json_array_append_new(json_object_get(answer, "errors"),
                              json_string(errors.items[i].message));
    if (!valid)
        return answer;
    config_hash(&config, hash);
    json_object_update_new(answer,
                           json_pack("{ss s{} s{}}", "config_sha256", hash, "changed", "settings"));
    config_each(&config, add_setting, answer);
    config_each_warning(&config, add_warning, answer);
    json_object_set_new(answer, "open", json_array());
    config_each_exposure(&config, add_exposure, answer);
    config_release(&config);
    return answer;
}
