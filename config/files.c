/* The files that the settings name, and lists that have a form of their own. All are read with the
 * config, so that a bad one refuses it. */
#include "config/exposure.h"
#include "config/lids.h"
#include "config/names.h"
#include "config/reader.h"
#include "cs/alloc.h"
#include "fabric/format/dump.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool config_can_reread(const char *path, struct cs_error *error)
{
    struct stat status;

    return stat(path, &status) != 0 || !S_ISFIFO(status.st_mode) ||
           cs_fail(error, "%s: is a pipe, which a reload would wait on; save it to a file", path);
}

static void release_fabric(void *fabric)
{
    fabric_release(fabric);
}

static bool load_cabling_plan(struct config *config, struct cs_error *error)
{
    if (!config->cabling_file)
        return !config->enforce_cabling || cs_fail(error, "<Enforce> needs a <Plan>");
    if (!config_can_reread(config->cabling_file, error))
        return false;

    struct fabric *plan = fabric_dump_load(config->cabling_file, error);
    if (plan)
        config_keep(config, plan, release_fabric);
    config->cabling_plan = plan;
    return plan != NULL;
}

static void release_name_map(void *map)
{
    fabric_name_map_release(map);
}

static bool load_name_map(struct config *config, struct cs_error *error)
{
    if (!config->node_name_map)
        return true;
    if (!config_can_reread(config->node_name_map, error))
        return false;
    config->name_map = fabric_name_map_load(config->node_name_map, error);
    if (config->name_map)
        config_keep(config, config->name_map, release_name_map);
    return config->name_map != NULL;
}

/* Each is called whether or not its setting is there. */
static const struct loader {
    size_t setting; /* where the path lies in the config */
    bool (*load)(struct config *config, struct cs_error *error);
} loaders[] = {
    {offsetof(struct config, fixed_lids), config_load_fixed_lids},
    {offsetof(struct config, key_file), config_load_keys},
    {offsetof(struct config, cabling_file), load_cabling_plan},
    {offsetof(struct config, node_name_map), load_name_map},
};

/* The daemon's working directory means nothing to the file's author. */
static void anchor(struct config *config, const char *config_file, const char **path)
{
    if (!*path || **path == '/')
        return;

    char *copy = cs_strdup(config_file);
    char *folder = realpath(dirname(copy), NULL);
    char *whole = cs_format("%s/%s", folder ? folder : ".", *path);

    *path = config_keep_text(config, whole, strlen(whole));
    free(whole);
    free(folder);
    free(copy);
}

/* That of the setting itself, or else of the first one in its section that is there. */
static long line_of(const struct config_reader *reader, size_t index)
{
    const char *section = config_settings[index].section;
    long line = reader->set_on_line[index];

    for (size_t i = 0; !line && i < CONFIG_SETTING_COUNT; i++) {
        if (strcmp(config_settings[i].section, section) == 0)
            line = reader->set_on_line[i];
    }
    return line ? line : 1;
}

static void load(struct config_reader *reader, size_t index)
{
    struct cs_error error;

    for (size_t i = 0; i < CS_COUNT(loaders); i++) {
        if (loaders[i].setting == config_settings[index].offset &&
            !loaders[i].load(&reader->config, &error))
            config_complain(&reader->critic, line_of(reader, index), "%s", error.message);
    }
}

void config_load_files(struct config_reader *reader)
{
    if (reader->critic.errors->count)
        return;
    for (size_t i = 0; i < CONFIG_SETTING_COUNT; i++) {
        if (config_settings[i].kind == CONFIG_FILE)
            anchor(&reader->config, reader->critic.path,
                   (const char **)((char *)&reader->config + config_settings[i].offset));
        load(reader, i);
    }
}
