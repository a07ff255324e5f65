#include "io/metadata.h"

#include "base/utf8.h"

#include <string.h>

static bool is_utf8(const char *text)
{
    while (*text && utf8_length(text) > 0)
        text += utf8_length(text);
    return !*text;
}

/* Leaves `copy` alone if there is no text. */
static bool copy_as_utf8(char **copy, const char *text, Error *error)
{
    if (!text)
        return true;
    const int64_t length = (int64_t)strlen(text);
    if (is_utf8(text)) {
        *copy = duplicate(text, length, error);
        return *copy;
    }
    char *to = *copy = ALLOCATE(char, 2 * length + 1, error);
    for (const uint8_t *byte = (const uint8_t *)text; to && *byte; byte++) {
        if (*byte >= 0x80)
            *to++ = (char)(0xC0 | *byte >> 6);
        *to++ = (char)(*byte >= 0x80 ? *byte & 0xBF : *byte);
    }
    return *copy;
}

static void free_entry(TextEntry *entry)
{
    free(entry->key);
    free(entry->value);
    free(entry->language);
    free(entry->translated_key);
}

bool metadata_add_entry(Metadata *metadata, const TextEntry *entry, Error *error)
{
    TextEntry *texts = reallocate(metadata->texts, metadata->text_count + 1, sizeof *texts, error);
    if (!texts)
        return false;
    metadata->texts = texts;
    TextEntry copy = {0};
    if (!copy_as_utf8(&copy.key, entry->key, error) || !copy_as_utf8(&copy.value, entry->value, error) ||
        !copy_as_utf8(&copy.language, entry->language, error) ||
        !copy_as_utf8(&copy.translated_key, entry->translated_key, error)) {
        free_entry(&copy);
        return false;
    }
    texts[metadata->text_count++] = copy;
    return true;
}

bool metadata_add_text(Metadata *metadata, const char *key, const char *value, Error *error)
{
    return metadata_add_entry(metadata, &(TextEntry){.key = (char *)key, .value = (char *)value}, error);
}

void metadata_free(Metadata *metadata)
{
    buffer_free(&metadata->icc_profile);
    buffer_free(&metadata->xmp);
    buffer_free(&metadata->exif);
    buffer_free(&metadata->iptc);
    for (int i = 0; i < metadata->text_count; i++)
        free_entry(&metadata->texts[i]);
    free(metadata->texts);
    *metadata = (Metadata){0};
}
