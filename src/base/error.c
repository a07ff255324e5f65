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
    error->advice = (Advice){0};
    error->names_file = false;
    error->is_usage = false;
    error->lacks_memory = false;
}

void error_set_errno(Error *error, const char *action)
{
    error_set(error, "%s: %s", action, strerror(errno));
}

void error_prefix(Error *error, const char *place)
{
    /* A very long place gives up its start, so that the cause always fits. */
    const size_t length = strlen(place), longest = sizeof error->message / 2;
    const bool cut = length > longest;
    Error longer;
    error_set(&longer, "%s%s: %s", cut ? "..." : "", cut ? place + length - longest : place, error->message);
    memcpy(error->message, longer.message, sizeof error->message);
}

void error_name_file(Error *error, const char *file)
{
    if (!error->names_file)
        error_prefix(error, file);
    error->names_file = true;
}

PRINTF_LIKE(4, 0)
static void report(const Warnings *warnings, const char *file, Advice advice, const char *format,
                   va_list arguments)
{
    char text[512];
    vsnprintf(text, sizeof text, format, arguments);
    if (warnings)
        warnings->report(warnings->context, file, text, advice);
}

void warn_about(const Warnings *warnings, const char *file, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(warnings, file, (Advice){0}, format, arguments);
    va_end(arguments);
}

void warn_advising(const Warnings *warnings, const char *file, Advice advice, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(warnings, file, advice, format, arguments);
    va_end(arguments);
}
