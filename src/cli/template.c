#include "cli/template.h"

#include "base/memory.h"
#include "io/format_table.h"
#include "io/writer.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static bool ends_with_slash(const char *path)
{
    return *path && path[strlen(path) - 1] == '/';
}

/* Or by its last slash is meant to be one. */
static bool names_directory(const char *path)
{
    struct stat status;
    return ends_with_slash(path) ||
           (strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Keeps a NUL after the text. */
static bool append_part(Buffer *path, const char *text, size_t length, Error *error)
{
    if (!buffer_append(path, text, (int64_t)length, error) || !buffer_append(path, "", 1, error))
        return false;
    path->length--;
    return true;
}

static bool append_text(Buffer *path, const char *text, Error *error)
{
    return append_part(path, text, strlen(text), error);
}

static bool append_number(Buffer *path, int number, Error *error)
{
    char digits[16];
    snprintf(digits, sizeof digits, "%d", number);
    return append_text(path, digits, error);
}

/* From its first dot on, and empty if there is none. The dot that hides a file starts no suffix. */
static const char *suffix_of(const char *path)
{
    const char *suffix = path_whole_suffix(path);
    return *suffix && suffix - 1 != file_name(path) ? suffix - 1 : path + strlen(path);
}

static bool append_stem(Buffer *path, const char *input, Error *error)
{
    return append_part(path, file_name(input), (size_t)(suffix_of(input) - file_name(input)), error);
}

static bool append_directory(Buffer *path, const char *input, Error *error)
{
    const int64_t with_slash = file_name(input) - input;
    return with_slash == 0 ? append_text(path, ".", error)
                           : append_part(path, input, (size_t)max64(with_slash - 1, 1), error);
}

static bool append_kept_name(Buffer *path, const TemplateValues *values, Error *error)
{
    if (!ends_with_slash((const char *)path->data) && !append_text(path, "/", error))
        return false;
    if (values->format == FORMAT_AUTO || values->format == format_by_name(path_whole_suffix(values->input)))
        return append_text(path, file_name(values->input), error);
    return append_stem(path, values->input, error) && append_text(path, ".", error) &&
           append_text(path, formats[values->format].suffixes[0], error);
}

bool template_names_input(const char *template)
{
    return strstr(template, NAME_FIELD) || strstr(template, DIRECTORY_FIELD) ||
           strstr(template, SUFFIX_FIELD) || names_directory(template);
}

static bool skip_field(const char **text, const char *field)
{
    const bool found = strncmp(*text, field, strlen(field)) == 0;
    *text += found ? strlen(field) : 0;
    return found;
}

static bool expand_next(Buffer *path, const char **rest, const TemplateValues *values, Error *error)
{
    if (skip_field(rest, NAME_FIELD))
        return append_stem(path, values->input, error);
    if (skip_field(rest, DIRECTORY_FIELD))
        return append_directory(path, values->input, error);
    if (skip_field(rest, SUFFIX_FIELD)) {
        const char *suffix = suffix_of(values->input);
        return append_text(path, suffix + (*suffix == '.'), error);
    }
    if (skip_field(rest, KERNEL_FIELD))
        return append_number(path, values->kernel, error);
    if (skip_field(rest, SHARD_FIELD))
        return append_number(path, values->shard, error);
    const char *plain = *rest;
    *rest += 1 + strcspn(plain + 1, "{");
    return append_part(path, plain, (size_t)(*rest - plain), error);
}

char *template_expand(const char *template, const TemplateValues *values, Error *error)
{
    Buffer path = {0};
    bool ok = append_text(&path, "", error);
    while (ok && *template)
        ok = expand_next(&path, &template, values, error);
    if (ok && names_directory((const char *)path.data))
        ok = append_kept_name(&path, values, error);
    if (!ok)
        buffer_free(&path);
    return (char *)path.data;
}
