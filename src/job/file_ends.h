/* The pages of readers and writers as sources and sinks. */
#pragma once

#include "base/source.h"
#include "io/spool.h"
#include "io/writer.h"

typedef struct {
    Reader *reader;
    Spool *spool; /* of the current page, if the reader cannot give its rows in the order that is wanted */
} InputFile;

Source file_source(InputFile *file, int64_t page);
Sink file_sink(Writer *writer, int64_t page);

void input_file_close(InputFile *file);
