/* Between a page's Metadata and the marker segments of JPEG. All are called within a session's step. */
#pragma once

#include "io/jpeg/session.h"
#include "io/writer.h"

/* Before jpeg_read_header. */
void jpeg_request_markers(j_decompress_ptr decoder);

/* After it. Returns how many bytes libjpeg keeps of them. */
int64_t jpeg_read_markers(j_decompress_ptr decoder, Metadata *metadata);

/* After it: the most pictures that follow this one and belong to it, such as previews and gain maps. */
int jpeg_count_attachments(j_decompress_ptr decoder);

/* Before jpeg_start_compress. */
void jpeg_set_resolution(j_compress_ptr encoder, const Metadata *metadata);

/* After it, for a page that has a source. Blocks are put together in `scratch`. */
void jpeg_write_markers(j_compress_ptr encoder, const Writer *writer, Buffer *scratch);
