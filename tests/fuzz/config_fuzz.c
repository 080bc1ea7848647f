/* The config file's reader, each setting's parser, and the readers of the files that it names. An
 * input that begins with '=' is the value of the setting that its second byte picks; with '@', the
 * file that this picks; and any other is a config file. */
#include "config/config.h"
#include "config/settings.h"
#include "cs/alloc.h"
#include "policy/policy.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>

enum {
    VALUE_MARK = '=',
    FILE_MARK = '@',
};

static const struct named_file {
    const char *before;
    const char *after;
    const char *sample;
} named_files[] = {
    {"<Security><MKey>shared</MKey><KeyFile>", "</KeyFile></Security>",
     "# keys\nsm_key = 0x12\nsa_key = 7\nm_key = 0x34\npeer_secret = several words that are long "
     "enough\n"},
    {"<NodeNameMap>", "</NodeNameMap>", "# names\n0x0002c90300a1b2c3 \"leaf 1\"\n0x10 spine\n"},
    {"<Cabling><Plan>", "</Plan></Cabling>", "Switch 4 \"s\"\n[1] \"a\"[1]\nCa 1 \"a\"\n"},
};

static void see_setting(void *context, const char *path, const char *value, bool is_default)
{
    (void)context, (void)is_default;
    fuzz_require_clean(path);
    fuzz_require_clean(value);
}

static void see_warning(void *context, const char *warning)
{
    (void)context;
    fuzz_require_clean(warning);
}

static void apply_policy(const struct config *config)
{
    struct fabric *fabric = fabric_create();
    struct policy_port_keys *keys = cs_alloc(1, sizeof(*keys));
    const uint8_t mgid[16] = {0xff, 0x12, 0x60, 0x1b};
    const uint64_t service_id = 0x1060001;

    fabric_add_node(fabric,
                    &(struct fabric_node_info){.guid = 0x10, .type = FABRIC_HOST, .port_count = 1});
    fabric_describe(fabric_edit_node(fabric, 0), "gpu-r1 mlx5_0", strlen("gpu-r1 mlx5_0"));
    fabric->local_port = fabric_port_at(fabric, 0, 1);
    fabric_set_port_guid(fabric, fabric->local_port, 0x11);
    policy_port_keys(config->policy, fabric, fabric->local_port, keys);
    FUZZ_REQUIRE(keys->count >= 1 && keys->count <= 2 * policy_partition_count(config->policy));
    for (size_t i = 0; i < keys->count; i++) {
        FUZZ_REQUIRE(policy_find_partition(config->policy, keys->keys[i]));
        FUZZ_REQUIRE(policy_class_of_path(config->policy, keys->keys[i], &service_id).sl <
                     POLICY_SLS);
        FUZZ_REQUIRE(policy_class_of_group(config->policy, keys->keys[i], mgid).sl < POLICY_SLS);
    }
    free(keys);
    fabric_release(fabric);
}

/* The subnet's policy is stored and copied in this form. */
static void read_back_policy(const struct config *config)
{
    char *text = config_write_policy(config->policy);
    char hashes[2][CONFIG_HASH_SIZE];
    struct config_errors errors;
    struct config holder;

    FUZZ_REQUIRE(config_parse(text, strlen(text), "stored", &holder, &errors));

    struct config again = config_with_policy(config, holder.policy);
    config_hash(config, hashes[0]);
    config_hash(&again, hashes[1]);
    FUZZ_REQUIRE(strcmp(hashes[0], hashes[1]) == 0);
    config_release(&again);
    config_release(&holder);
    free(text);
}

static void use(const struct config *config)
{
    char hash[CONFIG_HASH_SIZE];

    config_each(config, see_setting, NULL);
    config_each_warning(config, see_warning, NULL);
    config_hash(config, hash);
    apply_policy(config);
    read_back_policy(config);
}

static void try_file(const uint8_t *data, size_t size)
{
    struct fuzz_file file = fuzz_file_open(data, size);
    struct config config;
    struct config_errors errors;

    if (config_read(file.path, &config, &errors)) {
        use(&config);
        config_release(&config);
    } else {
        FUZZ_REQUIRE(errors.count >= 1 && errors.count <= CONFIG_MOST_ERRORS);
        for (size_t i = 0; i < errors.count; i++)
            fuzz_require_clean(errors.items[i].message);
    }
    fuzz_file_close(&file);
}

static void try_named_file(struct fuzz_input input)
{
    const struct named_file *named = &named_files[fuzz_take_byte(&input) % CS_COUNT(named_files)];
    struct fuzz_file file = fuzz_file_open(input.data, input.size);
    char *xml = cs_format("<Config>%s%s%s</Config>", named->before, file.path, named->after);

    try_file((const uint8_t *)xml, strlen(xml));
    free(xml);
    fuzz_file_close(&file);
}

static void try_value(struct fuzz_input input)
{
    const struct config_setting *setting =
        &config_settings[fuzz_take_byte(&input) % CONFIG_SETTING_COUNT];
    char *path = cs_format("%s%s%s", setting->section, *setting->section ? "/" : "", setting->name);
    char *text = fuzz_text(input.data, input.size);
    struct config config = config_defaults();
    struct cs_error error;

    if (config_set(&config, path, text, &error) && config_check(&config, &error))
        use(&config);
    else
        fuzz_require_clean(error.message);
    config_release(&config);
    free(text);
    free(path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size && data[0] == VALUE_MARK)
        try_value((struct fuzz_input){data + 1, size - 1});
    else if (size && data[0] == FILE_MARK)
        try_named_file((struct fuzz_input){data + 1, size - 1});
    else
        try_file(data, size);
    return 0;
}

struct sowing {
    fuzz_seed_taker *add;
    void *context;
    unsigned index;
};

/* Each setting with its default, alone and in a file. */
static void sow_setting(void *context, const char *path, const char *value, bool is_default)
{
    struct sowing *sowing = context;
    const char *slash = strchr(path, '/');
    int section = slash ? (int)(slash - path) : 0;
    char *alone = cs_format("%c%c%s", VALUE_MARK, (int)sowing->index++, value);
    char *file = slash ? cs_format("<Config><%.*s><%s>%s</%s></%.*s></Config>", section, path,
                                   slash + 1, value, slash + 1, section, path)
                       : cs_format("<Config><%s>%s</%s></Config>", path, value, path);

    (void)is_default;
    sowing->add(sowing->context, alone, 2 + strlen(value));
    sowing->add(sowing->context, file, strlen(file));
    free(alone);
    free(file);
}

void fuzz_make_seeds(fuzz_seed_taker *add, void *context)
{
    struct config config = config_defaults();

    config_each(&config, sow_setting, &(struct sowing){add, context, 0});
    for (size_t i = 0; i < CS_COUNT(named_files); i++) {
        char *seed = cs_format("%c%c%s", FILE_MARK, (int)i, named_files[i].sample);

        add(context, seed, 2 + strlen(named_files[i].sample));
        free(seed);
    }
}
