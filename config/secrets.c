/* The key file, and the keys that follow from it. */
#include "config/config.h"

#include "cs/alloc.h"

#include <endian.h>
#include <errno.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define CREDENTIALS_VARIABLE "CREDENTIALS_DIRECTORY"

enum {
    MOST_BYTES = 1 << 20,
    SHORTEST_PASSPHRASE = 16,
};

_Static_assert(CONFIG_SECRET_SIZE == SHA256_DIGEST_LENGTH, "a secret is a digest");

#define MEMBER(name) #name, offsetof(struct config_secrets, name)

static const struct entry {
    const char *name;
    size_t offset;
    bool is_passphrase;
} entries[] = {
    {MEMBER(sm_key), false},     {MEMBER(sa_key), false},      {MEMBER(m_key), false},
    {MEMBER(old_m_key), false},  {MEMBER(m_key_secret), true}, {MEMBER(old_m_key_secret), true},
    {MEMBER(peer_secret), true},
};

struct reader {
    const char *path;
    unsigned line;
    struct config_secrets secrets;
    unsigned given_at[CS_COUNT(entries)];
    struct cs_error *error;
};

struct config_secrets config_secrets_defaults(void)
{
    return (struct config_secrets){.sm_key = CONFIG_PUBLIC_KEY, .sa_key = CONFIG_PUBLIC_KEY};
}

static bool refuse(const struct reader *reader, const char *subject, const char *cause)
{
    return cs_fail(reader->error, "%s:%u: %s %s", reader->path, reader->line, subject, cause);
}

/* Cuts what stands in quotes out of a value, if only a comment follows. Else NULL. */
static char *cut_quoted(char *value)
{
    char *end = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;

    if (!end || !strchr("#", end[1 + strspn(end + 1, " \t")]))
        return NULL;
    *end = '\0';
    return value + 1;
}

static bool take_passphrase(struct reader *reader, const char *name, char *value, void *digest)
{
    const char *quoted = cut_quoted(value);
    const char *phrase = quoted ? quoted : value;

    /* A wrong guess would give other keys than the same phrase does on another manager. */
    if (!quoted && (*value == '#' || strstr(value, " #") || strstr(value, "\t#")))
        return refuse(reader, name,
                      "holds a # that may start a comment; put the passphrase in quotes");
    if (!quoted && (*value == '"' || *value == '\''))
        return refuse(reader, name, "opens a quote that does not close at the passphrase's end");
    if (strlen(phrase) < SHORTEST_PASSPHRASE)
        return refuse(reader, name,
                      "must have at least 16 characters; `openssl rand -hex 32` makes a good one");
    SHA256((const unsigned char *)phrase, strlen(phrase), digest);
    return true;
}

static bool take_value(struct reader *reader, const struct entry *entry, char *value)
{
    void *member = (char *)&reader->secrets + entry->offset;

    if (entry->is_passphrase)
        return take_passphrase(reader, entry->name, value, member);
    value[strcspn(value, "#")] = '\0';
    return cs_parse_number(cs_text_unquote(cs_text_trim(value)), member) ||
           refuse(reader, entry->name, "must be a 64-bit number, in decimal or after 0x");
}

/* A line is NAME = VALUE, NAME: VALUE, or NAME VALUE as in opensm.conf. */
static bool take_line(struct reader *reader, char *line)
{
    size_t length = strcspn(line, "=: \t");
    char *value = line + length + strspn(line + length, " \t");

    if (!*line)
        return true;
    value = cs_text_trim(value + (*value == '=' || *value == ':'));
    for (size_t i = 0; i < CS_COUNT(entries); i++) {
        if (strlen(entries[i].name) != length || strncasecmp(line, entries[i].name, length) != 0)
            continue;
        if (reader->given_at[i])
            return refuse(reader, entries[i].name, "is given twice");
        reader->given_at[i] = reader->line;
        return take_value(reader, &entries[i], value);
    }
    return refuse(reader, "the line",
                  "does not start with sm_key, sa_key, m_key, old_m_key, m_key_secret, "
                  "old_m_key_secret or peer_secret");
}

static bool take_text(struct reader *reader, char *text)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        const char *cause;

        reader->line++;
        line = cs_text_trim(line);
        if (*line == '#')
            continue;

        /* Taking the line cuts off its comment, which may hold anything. */
        bool good = take_line(reader, line);
        if (cs_text_find_lookalike(line, strlen(line), false, &cause))
            return refuse(reader, "the line holds", cause);
        if (!good)
            return false;
    }
    for (size_t i = 0; i < CS_COUNT(entries); i++) {
        if (reader->given_at[i])
            return true;
    }
    return cs_fail(reader->error, "%s: holds no key", reader->path);
}

static bool is_private(const char *path, struct cs_error *error)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return cs_fail(error, "%s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return cs_fail(error, "%s: a key file must be a regular file", path);
    if (status.st_mode & (S_IROTH | S_IWOTH))
        return cs_fail(
            error, "%s: every user may read or change this key file; run chmod o-rw on it", path);
    return true;
}

static bool read_file(const char *path, struct config_secrets *secrets, struct cs_error *error)
{
    struct reader reader = {.path = path, .secrets = config_secrets_defaults(), .error = error};
    char *text = is_private(path, error) ? cs_file_read_text(path, MOST_BYTES, error) : NULL;
    bool is_valid = text && take_text(&reader, text);

    if (is_valid)
        *secrets = reader.secrets;
    free(text);
    return is_valid;
}

char *config_credential_path(void)
{
    const char *directory = getenv(CREDENTIALS_VARIABLE);

    return cs_format("%s/" CONFIG_KEY_CREDENTIAL, directory ? directory : CONFIG_CREDENTIAL_STORE);
}

/* A credential that systemd has handed over must be readable. The store is for root alone. */
static bool is_absent(const char *credential)
{
    return access(credential, R_OK) != 0 && (errno == ENOENT || !getenv(CREDENTIALS_VARIABLE));
}

bool config_secrets_read(const char *key_file, struct config_secrets *secrets,
                         struct cs_error *error)
{
    if (*key_file)
        return read_file(key_file, secrets, error);

    char *credential = config_credential_path();
    bool is_valid = true;

    if (is_absent(credential))
        *secrets = config_secrets_defaults();
    else
        is_valid = read_file(credential, secrets, error);
    free(credential);
    return is_valid;
}

bool config_secret_is_set(const struct config_secret *secret)
{
    static const struct config_secret none;

    return memcmp(secret, &none, sizeof(none)) != 0;
}

struct config_secret config_peer_key(const struct config_secrets *secrets)
{
    struct config_secret key = secrets->peer_secret;
    uint64_t sm_key = htobe64(secrets->sm_key);

    if (!config_secret_is_set(&key))
        SHA256((const unsigned char *)&sm_key, sizeof(sm_key), key.bytes);
    return key;
}

bool config_peer_key_is_public(const struct config_secrets *secrets)
{
    return !config_secret_is_set(&secrets->peer_secret) && secrets->sm_key <= CONFIG_PUBLIC_KEY;
}

bool config_load_keys(struct config *config, struct cs_error *error)
{
    const struct config_secrets *secrets = &config->secrets;

    if (!config_secrets_read(config->key_file ? config->key_file : "", &config->secrets, error))
        return false;

    const char *hint = config->key_file ? ""
                                        : "; with no <KeyFile> that is " CONFIG_CREDENTIAL_STORE
                                          "/" CONFIG_KEY_CREDENTIAL ", which takes sudo to read";
    if (config->m_key == CONFIG_M_KEY_SHARED && !secrets->m_key)
        return cs_fail(error, "<MKey>shared</MKey> needs a key file with an m_key other than 0%s",
                       hint);
    if (config->m_key == CONFIG_M_KEY_PER_PORT && !config_secret_is_set(&secrets->m_key_secret))
        return cs_fail(error, "<MKey>per-port</MKey> needs a key file with an m_key_secret%s",
                       hint);
    return true;
}

struct config_m_keys config_m_keys_wanted(const struct config *config)
{
    struct config_m_keys keys = {0};

    if (config->m_key == CONFIG_M_KEY_SHARED)
        keys.shared = config->secrets.m_key;
    if (config->m_key == CONFIG_M_KEY_PER_PORT)
        keys.secret = config->secrets.m_key_secret;
    return keys;
}

size_t config_m_keys_given(const struct config *config,
                           struct config_m_keys given[CONFIG_MOST_M_KEYS])
{
    const struct config_secrets *secrets = &config->secrets;
    const struct config_m_keys all[] = {
        {.shared = secrets->m_key},
        {.secret = secrets->m_key_secret},
        {.shared = secrets->old_m_key},
        {.secret = secrets->old_m_key_secret},
    };
    size_t count = 0;

    for (size_t i = 0; i < CS_COUNT(all); i++) {
        if (config_m_keys_are_set(&all[i]))
            given[count++] = all[i];
    }
    return count;
}

bool config_m_keys_equal(const struct config_m_keys *a, const struct config_m_keys *b)
{
    return a->shared == b->shared && memcmp(&a->secret, &b->secret, sizeof(a->secret)) == 0;
}

bool config_m_keys_are_set(const struct config_m_keys *keys)
{
    return keys->shared || config_secret_is_set(&keys->secret);
}

/* Ports keep these keys, so the derivation can never change. */
uint64_t config_m_key_for(const struct config_m_keys *keys, uint64_t port_guid)
{
    uint64_t guid = htobe64(port_guid);
    uint8_t digest[EVP_MAX_MD_SIZE];
    uint64_t key;

    if (!config_secret_is_set(&keys->secret))
        return keys->shared;
    if (!HMAC(EVP_sha256(), keys->secret.bytes, CONFIG_SECRET_SIZE, (const uint8_t *)&guid,
              sizeof(guid), digest, NULL))
        abort(); /* out of memory */
    memcpy(&key, digest, sizeof(key));
    return key ? be64toh(key) : 1;
}
