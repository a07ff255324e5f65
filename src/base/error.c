#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_set(Error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->names_file = false;
    error->is_usage = false;
    error->lacks_memory = false;
}

void error_set_errno(Error *error, const char *action)
{
    error_set(error, "%s: %s", action, strerror(errno));
}

void error_name_file(Error *error, const char *file)
{
    if (error->names_file)
        return;
    const Error cause = *error;
    /* A very long path gives up its start, so that the cause always fits. */
    const size_t length = strlen(file), longest = sizeof error->message / 2;
    const bool cut = length > longest;
    error_set(error, "%s%s: %s", cut ? "..." : "", cut ? file + length - longest : file, cause.message);
    error->names_file = true;
    error->is_usage = cause.is_usage;
    error->lacks_memory = cause.lacks_memory;
}

void warn_about(const Warnings *warnings, const char *file, const char *format, ...)
{
    if (!warnings)
        return;
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    warnings->report(warnings->context, file, text);
}
