#include "io/metadata.h"

#include <string.h>

/* Leaves `copy` alone if there is no text. */
static bool copy_text(char **copy, const char *text, Error *error)
{
    return !text || (*copy = duplicate(text, (int64_t)strlen(text), error));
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
    if (!copy_text(&copy.key, entry->key, error) || !copy_text(&copy.value, entry->value, error) ||
        !copy_text(&copy.language, entry->language, error) ||
        !copy_text(&copy.translated_key, entry->translated_key, error)) {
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

void metadata_strip(Metadata *metadata)
{
    buffer_free(&metadata->xmp);
    buffer_free(&metadata->exif);
    buffer_free(&metadata->iptc);
    for (int i = 0; i < metadata->text_count; i++)
        free_entry(&metadata->texts[i]);
    free(metadata->texts);
    metadata->texts = NULL;
    metadata->text_count = 0;
}

void metadata_free(Metadata *metadata)
{
    metadata_strip(metadata);
    buffer_free(&metadata->icc_profile);
    *metadata = (Metadata){0};
}
