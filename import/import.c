/* Tells by its content what each file is, and has them read in the right order. */
#include "import/import.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "import/opafm/opafm.h"
#include "import/opensm/opensm.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In the order in which they are read. */
enum import_format {
    IMPORT_OPTIONS,
    IMPORT_SERVICE, /* /etc/default/opensm or /etc/sysconfig/opensm */
    IMPORT_PARTITIONS,
    IMPORT_POLICY,
    IMPORT_LIDS,
    IMPORT_GUIDS,
    IMPORT_NAME_MAP,
    IMPORT_M_KEYS,
    IMPORT_NEIGHBOURS,
    IMPORT_SLURM,
    IMPORT_TORUS,
    IMPORT_EMPTY,
    IMPORT_XML,
    IMPORT_NO_FORMAT,
};

enum {
    MOST_LINES_READ = 1000
};

/* The kinds of line that tell a format. A file is of the first kind that it has a line of, since
 * the formats of the earlier kinds also have lines that look like later ones. */
enum sign {
    POLICY_SECTION,
    TORUS_LINK,
    KNOWN_OPTION,
    PARTITION,
    SLURM_SWITCH,
    SERVICE_VARIABLE,
    NEIGHBOUR,
    GUID_AND_LID,
    GUID_ALONE,
    GUID_AND_NAME,
    GUID_AND_REMARK,
    GUID_AND_KEY,
    OTHER_OPTION,
    NO_SIGN,
};

static const enum import_format format_of_sign[] = {
    [POLICY_SECTION] = IMPORT_POLICY, [TORUS_LINK] = IMPORT_TORUS,
    [KNOWN_OPTION] = IMPORT_OPTIONS,  [PARTITION] = IMPORT_PARTITIONS,
    [SLURM_SWITCH] = IMPORT_SLURM,    [SERVICE_VARIABLE] = IMPORT_SERVICE,
    [NEIGHBOUR] = IMPORT_NEIGHBOURS,  [GUID_AND_LID] = IMPORT_LIDS,
    [GUID_ALONE] = IMPORT_GUIDS,      [GUID_AND_NAME] = IMPORT_NAME_MAP,
    [GUID_AND_REMARK] = IMPORT_GUIDS, [GUID_AND_KEY] = IMPORT_M_KEYS,
    [OTHER_OPTION] = IMPORT_OPTIONS,  [NO_SIGN] = IMPORT_NO_FORMAT,
};

/* For what follows a line's first GUID. A key has sixteen digits, however small it is. */
static enum sign sign_after_guid(char *rest, bool has_commas)
{
    uint64_t number;

    if (!rest)
        return GUID_ALONE;
    rest = cs_text_trim(rest);
    if (*rest == '"')
        return GUID_AND_NAME;

    const char *second = import_cut(&rest, IMPORT_SPACES ",;");
    if (!import_parse_number(second, &number))
        return GUID_AND_REMARK;
    if (strlen(second) <= strlen("0x0001"))
        return GUID_AND_LID;
    return rest || has_commas ? GUID_AND_REMARK : GUID_AND_KEY;
}

static bool is_like_an_option(const char *name)
{
    return isalpha((unsigned char)*name) && strchr(name, '_') &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")];
}

static bool defines_partition(const char *line)
{
    const char *colon = strchr(line, ':');
    const char *equals = strchr(line, '=');

    return (equals && (strchr(line, ';') || (colon && equals < colon))) ||
           (colon &&
            (strchr(colon, ';') || strcasestr(colon, "ALL") || strcasestr(colon, "=full")));
}

static enum sign sign_of(char *line)
{
    bool has_equals = strchr(line, '=') != NULL;
    bool has_commas = strchr(line, ',') != NULL;
    bool is_partition = defines_partition(line);
    const char *second = line + strcspn(line, IMPORT_SPACES "=,;");
    uint64_t guid;

    if (opensm_is_policy_section(line))
        return POLICY_SECTION;
    second += strspn(second, IMPORT_SPACES);

    bool has_value = !strchr("=,;:", *second);
    char *first = import_unquote(import_cut(&line, IMPORT_SPACES "=,;"));
    bool is_option = import_is_option(opensm_option_sets, first);

    /* A word such as "guid" may also head a list. */
    if (is_option && has_value && strchr(first, '_'))
        return KNOWN_OPTION;
    if (strcasecmp(first, "SwitchName") == 0)
        return SLURM_SWITCH;
    if (is_partition)
        return PARTITION;
    if (strlen(first) == strlen("xp_link") && strcmp(first + strlen("xp"), "_link") == 0)
        return TORUS_LINK;
    if (has_equals && opensm_is_service_setting(first))
        return SERVICE_VARIABLE;
    if (*first && strchr("HSRhsr", *first) && first[1] == '-' && cs_parse_guid(first + 2, &guid))
        return GUID_AND_NAME;
    if (!has_equals && import_parse_guid(first, &guid) && (guid > UINT16_MAX || *first == '0'))
        return sign_after_guid(line, has_commas);
    if (strncasecmp(first, "0x", 2) == 0 && strchr(first, ':') && line && strchr(line, ':'))
        return NEIGHBOUR;
    return is_option || (line && !has_equals && is_like_an_option(first)) ? OTHER_OPTION : NO_SIGN;
}

static enum import_format recognise(const char *text)
{
    if (text[strspn(text, IMPORT_SPACES "\n")] == '<')
        return IMPORT_XML;

    char *copy = cs_strdup(text);
    struct import_lines lines = {.rest = copy};
    enum sign first = NO_SIGN;
    unsigned count = 0;

    for (char *line; count < MOST_LINES_READ && (line = import_next_line(&lines)); count++) {
        enum sign sign = sign_of(line);

        first = CS_MIN(first, sign);
    }
    free(copy);
    return count ? format_of_sign[first] : IMPORT_EMPTY;
}

static const struct format {
    const char *name;
    opensm_reader *read;
    const char *useless; /* why there is no reader */
    bool is_single;      /* OpenSM reads only one */
} formats[] = {
    [IMPORT_OPTIONS] = {"opensm.conf", .read = opensm_read_options, .is_single = true},
    [IMPORT_SERVICE] = {"the service's settings", .read = opensm_read_service, .is_single = true},
    [IMPORT_PARTITIONS] = {"partitions.conf", .read = opensm_read_partitions, .is_single = true},
    [IMPORT_POLICY] = {"qos-policy.conf", .read = opensm_read_policy, .is_single = true},
    [IMPORT_LIDS] = {"guid2lid", .read = opensm_read_lids, .is_single = true},
    [IMPORT_GUIDS] = {"root GUIDs", .read = opensm_read_roots},
    [IMPORT_NAME_MAP] = {"node-name-map", .read = opensm_read_name_map},
    [IMPORT_M_KEYS] = {"guid2mkey", .useless = "fm takes the M_Key from its key file"},
    [IMPORT_NEIGHBOURS] = {"neighbors", .useless = "fm reads the cabling from the fabric"},
    [IMPORT_SLURM] = {"topology.conf",
                      .useless = "it is Slurm's; fmctl export slurm writes a new one"},
    [IMPORT_TORUS] = {"torus-2QoS.conf", .useless = "fm finds its routing from the cabling"},
    [IMPORT_EMPTY] = {"empty", .useless = "it holds no setting"},
    [IMPORT_XML] = {.name = "opafm.xml"},
};

/* Lists of GUIDs look alike, so opensm.conf must tell what one is for. */
static const struct {
    const char *option;
    struct format format;
} other_lists[] = {
    {"guid_routing_order_file", {"host order", .read = opensm_read_host_order}},
    {"cn_guid_file", {"compute nodes", .useless = "fm routes all hosts alike"}},
    {"io_guid_file", {"I/O nodes", .useless = "fm routes all hosts alike"}},
    {"ids_guid_file", {"switch ids", .useless = "fm orders the switches by itself"}},
    {"port_prof_ignore_file", {"ignored ports", .useless = "fm balances its routes by itself"}},
    {"hop_weights_file", {"hop weights", .useless = "fm balances its routes by itself"}},
    {"port_search_ordering_file", {"port order", .useless = "fm balances its routes by itself"}},
    {"prefix_routes_file",
     {"prefix routes", .useless = "fm has no table of routes to other subnets"}},
    {"node_name_map_name", {"node-name-map", .read = opensm_read_name_map}},
    {"root_guid_file", {"root GUIDs", .read = opensm_read_roots}},
};

static const struct format of_another_option = {
    "other", .useless = "opensm.conf names it for something that is not carried over"};

struct source {
    struct import_file *file;
    char *text;
    enum import_format content; /* what it looks like, which decides when it is read */
    const struct format *format;
    bool is_repeated;
};

struct job {
    struct source *sources;
    size_t count;
    struct import_draft draft;
    struct cs_error *error;
};

static bool has(const struct job *job, enum import_format content)
{
    for (struct source *source = job->sources; source < job->sources + job->count; source++) {
        if (source->content == content)
            return true;
    }
    return false;
}

static bool has_plain_lines(const struct source *source, struct cs_error *error)
{
    char *copy = cs_strdup(source->text);
    struct import_lines lines = {copy, {source->file->name, 0}};
    const char *cause = NULL;

    for (const char *line; !cause && (line = import_next_line(&lines));)
        cs_text_find_lookalike(line, strlen(line), true, &cause);
    free(copy);
    return !cause || import_refuse(error, lines.place, "the line holds %s", cause);
}

static bool open_source(struct job *job, struct source *source, struct import_file *file)
{
    source->file = file;
    source->text = cs_file_decode(file->bytes, file->size, file->name, job->error);
    if (!source->text)
        return false;
    if (job->count == 1 && !source->text[strspn(source->text, IMPORT_SPACES "\n")])
        return cs_fail(job->error, "%s: the file is empty", file->name);
    source->content = recognise(source->text);
    source->format = source->content == IMPORT_NO_FORMAT ? NULL : &formats[source->content];
    return source->content == IMPORT_XML || has_plain_lines(source, job->error);
}

static bool names(const struct import_option *option, const struct source *source)
{
    return option && strcmp(basename(option->value), basename(source->file->name)) == 0;
}

/* NULL unless opensm.conf names the file, and as something else than partitions or policy. */
static const struct format *format_by_name(struct import_options *options,
                                           const struct source *source)
{
    bool may_be_list = source->content != IMPORT_PARTITIONS && source->content != IMPORT_POLICY;

    for (size_t i = 0; may_be_list && i < CS_COUNT(other_lists); i++) {
        struct import_option *option = import_find_option(options, other_lists[i].option);

        if (names(option, source)) {
            option->taken = true;
            return &other_lists[i].format;
        }
    }
    if (names(import_find_option(options, "partition_config_file"), source) ||
        names(import_find_option(options, "qos_policy_file"), source))
        return NULL;
    for (size_t i = 0; i < options->count; i++) {
        if (strchr(options->items[i].value, '/') && names(&options->items[i], source))
            return &of_another_option;
    }
    return NULL;
}

static bool identify_the_rest(struct job *job, struct import_options *options)
{
    for (struct source *source = job->sources; source < job->sources + job->count; source++) {
        bool is_open = source->content >= IMPORT_PARTITIONS && source->content != IMPORT_EMPTY;
        const struct format *named = is_open ? format_by_name(options, source) : NULL;

        if (named) {
            source->format = named;
            source->content = IMPORT_GUIDS;
        }
        if (!source->format)
            return cs_fail(
                job->error,
                "%s: this is no opensm.conf, partitions.conf, qos-policy.conf, guid2lid, "
                "list of GUIDs, node-name-map or opafm.xml",
                source->file->name);
    }
    return true;
}

/* Two of a kind are those of two subnets, or one is out of date: merged, they would be neither. */
static bool check_repeat(const struct job *job, struct source *source)
{
    for (const struct source *earlier = job->sources; earlier < source; earlier++) {
        if (earlier->format != source->format)
            continue;
        if (earlier->file->size == source->file->size &&
            memcmp(earlier->file->bytes, source->file->bytes, source->file->size) == 0)
            source->is_repeated = true;
        else if (source->format->is_single)
            return cs_fail(job->error, "%s and %s are both read as %s; give only the one in use",
                           earlier->file->name, source->file->name, source->format->name);
    }
    return true;
}

static bool read_formats(struct job *job, struct opensm *opensm, enum import_format first,
                         enum import_format last)
{
    for (struct source *source = job->sources; source < job->sources + job->count; source++) {
        struct import_lines lines = {source->text, {source->file->name, 0}};

        if (source->content < first || source->content > last)
            continue;
        source->file->format = source->format->name;
        if (!check_repeat(job, source))
            return false;
        if (source->format->useless)
            import_note(&job->draft, IMPORT_DROPPED, lines.place, "the whole file", "%s",
                        source->format->useless);
        else if (!source->is_repeated && !source->format->read(opensm, &lines))
            return false;
    }
    return true;
}

/* A file that opensm.conf names, and that OpenSM would use. It is never opened unasked. */
static void ask_for(struct opensm *opensm, const char *name, bool is_missing)
{
    struct import_option *option = import_find_option(&opensm->options, name);

    if (!option || option->taken)
        return;
    option->taken = true;
    if (option->changed && !opensm->qos && strcmp(name, "qos_policy_file") == 0)
        import_note_option(&opensm->options, IMPORT_DROPPED, option, OPENSM_NEEDS_QOS);
    else if (is_missing && (option->changed || access(option->value, F_OK) == 0))
        import_note_option(&opensm->options, IMPORT_TO_DO, option,
                           "import this file too, if OpenSM finds it there");
}

static void release_opensm(struct opensm *opensm)
{
    for (size_t i = 0; i < opensm->partition_count; i++) {
        struct opensm_partition *partition = &opensm->partitions[i];

        free(partition->name);
        free(partition->members.items);
        free(partition->index_zero.text);
        for (size_t kind = 0; kind < OPENSM_MEMBERSHIPS; kind++)
            free(partition->groups[kind].text);
    }
    free(opensm->partitions);
    cs_map_clear(&opensm->partitions_by_pkey);
    free(opensm->index_zero.items);
    import_multicast_release(&opensm->multicast);
    import_options_release(&opensm->options);
    free(opensm->roots.text);
    free(opensm->host_order.text);
    free(opensm->lids.text);
    cs_map_clear(&opensm->guids_with_lids);
    cs_map_clear(&opensm->lids_in_use);
}

static bool carry_opensm(struct job *job, struct opensm *opensm)
{
    if (!read_formats(job, opensm, IMPORT_OPTIONS, IMPORT_OPTIONS) ||
        !read_formats(job, opensm, IMPORT_SERVICE, IMPORT_SERVICE) ||
        !identify_the_rest(job, &opensm->options))
        return false;
    opensm->qos = !has(job, IMPORT_OPTIONS) || has(job, IMPORT_POLICY);
    opensm->qos_is_assumed = opensm->qos && !has(job, IMPORT_POLICY);
    opensm_carry_options(opensm);
    if (!read_formats(job, opensm, IMPORT_PARTITIONS, IMPORT_PARTITIONS))
        return false;
    opensm_carry_partitions(opensm);
    if (!read_formats(job, opensm, IMPORT_POLICY, IMPORT_EMPTY))
        return false;
    opensm_carry_choice_of_partition(opensm);
    opensm_carry_sl2vl(opensm);
    opensm_carry_lists(opensm);
    ask_for(opensm, "partition_config_file", !has(job, IMPORT_PARTITIONS));
    ask_for(opensm, "qos_policy_file", opensm->qos && !has(job, IMPORT_POLICY));
    ask_for(opensm, "root_guid_file", !opensm->roots.length);
    ask_for(opensm, "guid_routing_order_file", true);
    import_note_the_rest(&opensm->options);
    return true;
}

static bool carry(struct job *job, const char *instance)
{
    struct opensm opensm = {
        .draft = &job->draft,
        .error = job->error,
        .options = {.draft = &job->draft,
                    .sets = opensm_option_sets,
                    .more_sets = opensm_nvidia_option_sets},
    };

    for (struct source *source = job->sources; source < job->sources + job->count; source++) {
        if (source->content != IMPORT_XML)
            continue;
        if (job->count > 1)
            return cs_fail(job->error, "%s: an opafm.xml holds all settings, so give it alone",
                           source->file->name);
        source->file->format = source->format->name;
        return opafm_carry(&job->draft, source->file, instance, job->error);
    }
    if (instance)
        return cs_fail(job->error, "only an opafm.xml has instances");

    bool good = carry_opensm(job, &opensm);
    release_opensm(&opensm);
    return good;
}

/* Only fm's limits of size can be in the way here. */
static bool check(const char *xml, struct cs_error *error)
{
    struct config config;
    struct config_errors errors;

    if (strlen(xml) > CONFIG_LARGEST_FILE)
        return cs_fail(error, "the result would be larger than the limit of %d MiB",
                       CONFIG_LARGEST_FILE >> 20);
    if (!config_parse(xml, strlen(xml), "fm.xml", &config, &errors))
        return cs_fail(error, "fm would refuse the result: %s", errors.items[0].message);
    config_release(&config);
    return true;
}

bool import_files(struct import_file *files, size_t count, const char *instance,
                  struct import_result *result, struct cs_error *error)
{
    struct job job = {.sources = cs_alloc(count, sizeof(*job.sources)),
                      .count = count,
                      .draft = import_draft_start(),
                      .error = error};
    bool good = true;

    for (size_t i = 0; good && i < count; i++)
        good = open_source(&job, &job.sources[i], &files[i]);
    good = good && carry(&job, instance);
    if (good && job.draft.note_count == IMPORT_MOST_NOTES)
        good = cs_fail(error, "%s: %d lines or more cannot be carried over; is it the right file?",
                       job.draft.notes[IMPORT_MOST_NOTES - 1].file, IMPORT_MOST_NOTES);
    *result = (struct import_result){good ? import_draft_print(&job.draft) : NULL, job.draft.notes,
                                     job.draft.note_count};
    job.draft.notes = NULL;
    job.draft.note_count = 0;
    good = good && check(result->xml, error);
    if (!good)
        import_result_release(result);
    import_draft_release(&job.draft);
    for (size_t i = 0; i < count; i++)
        free(job.sources[i].text);
    free(job.sources);
    return good;
}

void import_result_release(struct import_result *result)
{
    for (size_t i = 0; i < result->note_count; i++) {
        free(result->notes[i].file);
        free(result->notes[i].setting);
        free(result->notes[i].reason);
    }
    free(result->notes);
    free(result->xml);
    *result = (struct import_result){0};
}
