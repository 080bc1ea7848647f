#include "cs/text.h"

#include "cs/alloc.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

enum {
    GUID_DIGITS = 16,
    LEAST_GUID_DIGITS = 13, /* once the zeros before a vendor's number are left out */
    LONGEST_COMPARED = 64,
};

#define HEX_LETTERS "abcdefABCDEF"
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS HEX_LETTERS

/* The length of the UTF-8 sequence at 'bytes', or 0 if it is not valid. Unlike mbrtowc(), iconv()
 * does not depend on the locale. */
static size_t decode_utf8(const char *bytes, size_t available, wchar_t *code)
{
    *code = (unsigned char)*bytes;
    if (isascii(*code))
        return 1;

    iconv_t decoder = iconv_open("WCHAR_T", "UTF-8");
    char *in = (char *)bytes;
    char *out = (char *)code;
    size_t room = sizeof(*code);

    if ((intptr_t)decoder == -1)
        abort();
    iconv(decoder, &in, &available, &out, &room);
    iconv_close(decoder);
    return (size_t)(in - bytes);
}

static bool is_printable(wchar_t code)
{
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool steers_layout = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);

    return !control && !steers_layout && code <= 0x10ffff;
}

void cs_text_clean(char *out, size_t size, const char *raw, size_t length)
{
    size_t used = 0;

    length = strnlen(raw, length);
    for (size_t at = 0; at < length;) {
        wchar_t code;
        size_t taken = decode_utf8(raw + at, length - at, &code);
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

char *cs_text_clean_copy(const char *raw, size_t longest)
{
    size_t size = strnlen(raw, longest) + 1;
    char *copy = cs_alloc(size, 1);

    cs_text_clean(copy, size, raw, strlen(raw));
    return copy;
}

const char *cs_text_find_lookalike(const char *text, size_t length, bool skips_quoted,
                                   const char **cause)
{
    static const struct {
        const char *letters[5];
        const char *cause;
    } kinds[] = {
        {{"\u00a0", "\u202f"},
         "a no-break space (U+00A0 or U+202F); type a plain space in its place"},
        {{"\u200b", "\ufeff"}, "an invisible character (U+200B or U+FEFF); type the line again"},
        /* U+2019 on its own is an apostrophe. */
        {{"\u2018", "\u201c", "\u201d", "\u201e"},
         "a curly quote; type a straight one in its place"},
    };
    bool is_quoted = false;
    unsigned char all = 0;

    for (size_t i = 0; i < length; i++)
        all |= (unsigned char)text[i];
    for (const char *at = text; !isascii(all) && at < text + length; at++) {
        is_quoted ^= skips_quoted && *at == '"';
        for (size_t i = 0; !isascii(*at) && !is_quoted && i < CS_COUNT(kinds); i++) {
            for (const char *const *letter = kinds[i].letters; *letter; letter++) {
                if (strlen(*letter) <= (size_t)(text + length - at) &&
                    memcmp(at, *letter, strlen(*letter)) == 0) {
                    *cause = kinds[i].cause;
                    return at;
                }
            }
        }
    }
    return NULL;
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

static bool parse_digits(const char *digits, int base, uint64_t *number)
{
    char *end;

    errno = 0;
    *number = strtoull(digits, &end, base);
    return !errno && !*end;
}

bool cs_parse_number(const char *text, uint64_t *number)
{
    bool hex = has_hex_prefix(text);
    const char *digits = hex ? text + 2 : text;

    return *digits && !digits[strspn(digits, hex ? HEX_DIGITS : DIGITS)] &&
           parse_digits(digits, hex ? 16 : 10, number);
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

bool cs_read_guid(const char *text, enum cs_guid_dialect dialect, uint64_t *guid,
                  struct cs_error *error)
{
    size_t length = strlen(text);
    bool has_only_digits = length && strspn(text, DIGITS) == length;
    bool is_padded = *text == '0';
    bool parsed;

    if (has_only_digits && is_padded && length >= LEAST_GUID_DIGITS && length < GUID_DIGITS)
        return cs_fail(error, "%s has %zu digits, where a GUID has %d", text, length, GUID_DIGITS);
    /* Intel's GUIDs, 0x001175..., often have no letter, and ibnetdiscover prints them without 0x00.
     */
    if (has_only_digits && !is_padded && dialect == CS_GUID_FM &&
        (length == GUID_DIGITS || length == GUID_DIGITS - 2))
        return cs_fail(error, "%s could be decimal or hexadecimal; write the GUID with 0x", text);

    if (has_only_digits && dialect == CS_GUID_OPENSM && !(is_padded && length == GUID_DIGITS))
        parsed = parse_digits(text, is_padded ? 8 : 10, guid);
    else
        parsed = cs_parse_guid(text, guid) || cs_parse_number(text, guid);
    return (parsed && (*guid || dialect == CS_GUID_DIAGS)) ||
           cs_fail(error, "\"%.64s\" is not a GUID, such as 0x0002c90300a1b2c3", text);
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
