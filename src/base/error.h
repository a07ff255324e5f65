/* A function that can fail takes an Error last, and returns false or NULL with the cause in it.
 * The cause is written once, where it is found. */
#pragma once

#include "base/advice.h"
#include "base/compiler.h"

#include <stdbool.h>

typedef struct {
    char message[1024]; /* one line: "cause", or "FILE: cause" once the file is named */
    Advice advice;
    bool names_file;
    bool is_usage;     /* the command line is at fault, not the data */
    bool lacks_memory; /* neither is: an allocation of ours failed */
} Error;

PRINTF_LIKE(2, 3) void error_set(Error *error, const char *format, ...);

/* These are false, so that a caller can `return FAIL(...)`. */
#define FAIL(error, ...) (error_set(error, __VA_ARGS__), false)
#define FAIL_USAGE(error, ...) (error_set(error, __VA_ARGS__), (error)->is_usage = true, false)
#define FAIL_ADVISING(error, way_out, ...) \
    (error_set(error, __VA_ARGS__), (error)->advice.remedy = (way_out), false)
#define FAIL_USAGE_ADVISING(error, way_out, ...) \
    (error_set(error, __VA_ARGS__), (error)->advice.remedy = (way_out), (error)->is_usage = true, false)

/* "ACTION: the text of errno". */
void error_set_errno(Error *error, const char *action);
#define FAIL_ERRNO(error, action) (error_set_errno(error, action), false)

/* Puts "PLACE: " before the message. */
void error_prefix(Error *error, const char *place);

/* Puts "FILE: " before the cause, unless it already names a file. */
void error_name_file(Error *error, const char *file);
#define FAIL_IN(error, file) (error_name_file(error, file), false)

/* Where the core sends warnings. `report` may be called from any thread. */
typedef struct {
    void (*report)(void *context, const char *file, const char *text, Advice advice);
    void *context;
} Warnings;

/* `warnings` may be NULL, which drops the text. */
PRINTF_LIKE(3, 4) void warn_about(const Warnings *warnings, const char *file, const char *format, ...);
PRINTF_LIKE(4, 5)
void warn_advising(const Warnings *warnings, const char *file, Advice advice, const char *format, ...);
