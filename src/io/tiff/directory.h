/* The directories of an output, which libtiff draws up in memory once the chunks have their places. */
#pragma once

#include "io/tiff/handle.h"
#include "io/tiff/plan.h"

/* Sets the tags that say how samples are stored, but not where. */
void directory_set_layout(TIFF *tiff, const TiffLayout *layout);

/* Fills the draft's header and empty tail with the directories of all pages, or of the first alone.
 * The result is BigTIFF only if classic TIFF cannot reach its end. */
bool directories_draft(TiffDraft *draft, const Writer *writer, const PagePlan *plans, bool one_directory,
                       Error *error);
