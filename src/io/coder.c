#include "io/coder.h"

#include <libdeflate.h>
#include <zstd.h>

bool coder_inflate(Coder *coder, bool gzip, int64_t most_bytes, Error *error)
{
    if (!coder->inflater && !(coder->inflater = libdeflate_alloc_decompressor()))
        return FAIL(error, "out of memory");
    coder->inflated.length = 0;
    if (!buffer_reserve(&coder->inflated, most_bytes, error))
        return false;
    size_t length = 0;
    if ((gzip ? libdeflate_gzip_decompress : libdeflate_zlib_decompress)(
            coder->inflater, coder->coded.data, (size_t)coder->coded.length, coder->inflated.data,
            (size_t)most_bytes, &length) == LIBDEFLATE_SUCCESS)
        coder->inflated.length = (int64_t)length;
    return true;
}

void coders_free(Coder *coders, int count)
{
    for (int i = 0; coders && i < count; i++) {
        buffer_free(&coders[i].coded);
        buffer_free(&coders[i].inflated);
        buffer_free(&coders[i].scratch);
        buffer_free(&coders[i].samples);
        deflater_close(&coders[i].deflater);
        libdeflate_free_decompressor(coders[i].inflater);
        ZSTD_freeCCtx(coders[i].zstd);
    }
    free(coders);
}
