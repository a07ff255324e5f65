/* Walks along the directories of a TIFF file, and makes pages of them. */
#pragma once

#include "io/reader.h"

/* Each page's `native` is a TiffPage, which the caller frees even after a failure. */
bool walk_directories(Reader *reader, Error *error);
