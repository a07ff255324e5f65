/* The pages of readers and writers as sources and sinks. */
#pragma once

#include "base/source.h"
#include "io/writer.h"

typedef struct {
    Reader *reader;
    Infile *spool;      /* the current page, if the reader cannot give its rows in the order that is wanted */
    bool is_read_again; /* its only page goes with each of many, so one spool serves them all */
} InputFile;

Source file_source(InputFile *file, int64_t page);

/* A Source.end for a frame, whose end must be read before the next can be found. */
bool file_source_finish(const Source *source, Error *error);

Sink file_sink(Writer *writer, int64_t page);

void input_file_close(InputFile *file);
