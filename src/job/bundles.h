/* A tiny page takes longer to plan and to schedule than to convolve. So a stack of them runs in bundles: a
 * bundle is one page for the pipeline, with a real page in each channel. */
#pragma once

#include "job/open_file.h"

/* How many pages a bundle of this file should have, or 0 if its pages should run on their own. */
int choose_bundle_size(const OpenFile *file, int64_t free_bytes);

/* Makes the description of a bundle's first page that of all `count`. */
void describe_bundle(StreamPage *page, int output_count, int count);
