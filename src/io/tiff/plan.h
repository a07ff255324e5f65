/* How a page of an output will be stored, and the directory that says so. */
#pragma once

#include "io/directory.h"
#include "io/tiff/page.h"
#include "io/writer.h"

typedef struct {
    TiffLayer image, mask; /* the mask has no samples if there is none; else it has the image's chunk size */
    bool is_raw;           /* uncompressed strips in one run, so every sample has a known place */
    uint32_t flipped_bits; /* of all channels but the first and alpha: they sign CIELAB's a* and b* */
    const ExifField *display_table; /* a palette, or else ImageJ's table for deeper samples */
} PagePlan;

/* Leaves the tables of chunks NULL. */
PagePlan plan_page(const Writer *writer, int64_t page);

/* Fills `directories`, which has its offset and error, with those of all pages or of the first alone.
 * They are BigTIFF's only if classic TIFF cannot reach their end. */
void plan_directories(DirectoryWriter *directories, const Writer *writer, const PagePlan *plans,
                      bool one_directory);
