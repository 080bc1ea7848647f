#include "cs/text.h"

#include "cs/alloc.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    GUID_DIGITS = 16,
    LEAST_GUID_DIGITS = 13, /* once the zeros before a vendor's number are left out */
    LONGEST_COMPARED = 64,
};

#define HEX_LETTERS "abcdefABCDEF"
#define HEX_DIGITS "0123456789" HEX_LETTERS

/* The length of the UTF-8 sequence at 'bytes', or 0 if it is not valid. */
static size_t decode_utf8(const unsigned char *bytes, size_t available, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};

    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;

    size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    if (length > available)
        return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }

    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool is_printable(uint32_t code)
{
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool steers_layout = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);

    return !control && !steers_layout;
}

void cs_text_clean(char *out, size_t size, const char *raw, size_t length)
{
    size_t used = 0;

    length = strnlen(raw, length);
    for (size_t at = 0; at < length;) {
        uint32_t code;
        size_t taken = decode_utf8((const unsigned char *)raw + at, length - at, &code);
        bool keep = taken && is_printable(code);
        size_t written = keep ? taken : 1;

        if (used + written >= size)
            break;
        memcpy(out + used, keep ? raw + at : "?", written);
        used += written;
        at += CS_MAX(taken, 1);
    }
    out[used] = '\0';
}

/* 'plain' is never longer than 'odd'. A table ends with a NULL. */
struct mending {
    const char *odd;
    const char *plain;
};

static char *mend(char *text, const struct mending *table)
{
    char *to = text;

    for (const char *from = text; *from;) {
        const struct mending *row = isascii((unsigned char)*from) ? NULL : table;

        while (row && row->odd && strncmp(from, row->odd, strlen(row->odd)) != 0)
            row++;
        if (row && row->odd) {
            to = mempcpy(to, row->plain, strlen(row->plain));
            from += strlen(row->odd);
        } else {
            *to++ = *from++;
        }
    }
    *to = '\0';
    return text;
}

char *cs_text_mend_spaces(char *text)
{
    static const struct mending spaces[] = {
        {"\u00a0", " "}, {"\u202f", " "}, {"\u200b", ""}, {"\ufeff", ""}, {NULL, NULL}};

    return mend(text, spaces);
}

char *cs_text_mend_quotes(char *text)
{
    static const struct mending doubles[] = {
        {"\u201c", "\""}, {"\u201d", "\""}, {"\u201e", "\""}, {NULL, NULL}};
    static const struct mending singles[] = {{"\u2018", "'"}, {"\u2019", "'"}, {NULL, NULL}};

    /* A closing quote that nothing has opened is an apostrophe. */
    if (strstr(text, "\u2018"))
        mend(text, singles);
    return mend(text, doubles);
}

char *cs_text_unquote(char *text)
{
    size_t length = strlen(text);

    if (length < 2 || !strchr("\"'", text[0]) || text[length - 1] != text[0])
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

char *cs_text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;

    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

static bool has_hex_prefix(const char *text)
{
    return strncasecmp(text, "0x", 2) == 0;
}

bool cs_parse_number(const char *text, uint64_t *number)
{
    bool hex = has_hex_prefix(text);
    const char *digits = hex ? text + 2 : text;

    if (!*digits || digits[strspn(digits, hex ? HEX_DIGITS : "0123456789")])
        return false;
    errno = 0;
    *number = strtoull(digits, NULL, hex ? 16 : 10);
    return errno == 0;
}

bool cs_parse_range(const char *text, struct cs_range *range)
{
    char *first = cs_strdup(text);
    char *last = first;

    strsep(&last, "-");

    bool good = cs_parse_number(first, &range->least) &&
                cs_parse_number(last ? last : first, &range->most) && range->least <= range->most;
    free(first);
    return good;
}

bool cs_parse_guid(const char *text, uint64_t *guid)
{
    char digits[GUID_DIGITS + 1] = "";
    size_t count = 0;

    if (has_hex_prefix(text))
        return cs_parse_number(text, guid);

    /* One that is short though it keeps its leading zeros has lost a digit. */
    bool may_be_short = *text != '0' && !strchr(text, ':') && strpbrk(text, HEX_LETTERS);
    for (; *text; text++) {
        if (*text == ':')
            continue;
        if (count == GUID_DIGITS || !isxdigit((unsigned char)*text))
            return false;
        digits[count++] = *text;
    }
    *guid = strtoull(digits, NULL, 16);
    return count >= (may_be_short ? LEAST_GUID_DIGITS : GUID_DIGITS);
}

bool cs_is_cut_guid(const char *text)
{
    size_t length = strlen(text);

    return *text == '0' && length >= LEAST_GUID_DIGITS && length < GUID_DIGITS &&
           strspn(text, "0123456789") == length;
}

struct cs_names cs_names_copy(struct cs_names names)
{
    size_t size = names.count * sizeof(char *);

    for (size_t i = 0; i < names.count; i++)
        size += strlen(names.items[i]) + 1;

    const char **items = (const char **)cs_alloc(size, 1);
    char *end = (char *)(items + names.count);
    for (size_t i = 0; i < names.count; i++) {
        items[i] = end;
        end = stpcpy(end, names.items[i]) + 1;
    }
    return (struct cs_names){names.count, items};
}

static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, LONGEST_COMPARED);
    size_t b_length = strnlen(b, LONGEST_COMPARED);
    size_t row[LONGEST_COMPARED + 1];

    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t diagonal = row[0];

        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            bool differs = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            size_t replaced = diagonal + differs;
            size_t skipped = CS_MIN(row[j], row[j - 1]) + 1;

            diagonal = row[j];
            row[j] = CS_MIN(replaced, skipped);
        }
    }
    return row[b_length];
}

void cs_nearest_offer(struct cs_nearest *nearest, const char *name)
{
    size_t distance = edit_distance(nearest->typed, name);

    /* "Mtu" means "MaxMtu" sooner than "Lmc", although both are three edits away. */
    if (distance > 1 && (strcasestr(name, nearest->typed) || strcasestr(nearest->typed, name)))
        distance = 1 + distance / 4;
    if (!nearest->best || distance < nearest->distance) {
        nearest->best = name;
        nearest->distance = distance;
    }
}

bool cs_nearest_is_close(const struct cs_nearest *nearest)
{
    return nearest->best && nearest->distance <= 1 + strlen(nearest->typed) / 4;
}

const char *cs_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
