#include "io/format_table.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define BYTES(literal) literal, sizeof(literal) - 1
#define BIT(enumerator) (1U << (enumerator))
#define ALL (~0U)

const char *const format_names[] = {"auto", "png", "tiff", "fits", "jpeg", "pnm", "npy", "exr", NULL};

const Format formats[] = {
    [FORMAT_PNG] =
        {
            .title = "PNG",
            .suffixes = {"png"},
            .signatures = {{BYTES("\x89PNG")}},
            .reader = &png_reader,
            .writer = &png_writer,
            .traits = HOLDS_FRAMES | HOLDS_ALPHA | STRAIGHTENS_ALPHA,
            .types = BIT(SAMPLE_U8) | BIT(SAMPLE_U16),
            .codecs = BIT(CODEC_NONE) | BIT(CODEC_DEFLATE),
        },
    [FORMAT_TIFF] =
        {
            .title = "TIFF",
            .suffixes = {"tif", "tiff", "btf", "tf8", "gtif", "geotiff", "ome.tif", "ome.tiff", "ome.btf"},
            .signatures = {{BYTES("II*\0")}, {BYTES("MM\0*")}, {BYTES("II+\0")}, {BYTES("MM\0+")}},
            .reader = &tiff_reader,
            .writer = &tiff_writer,
            .traits = HOLDS_PAGES | HOLDS_BANDS | HOLDS_ALPHA | HOLDS_CMYK | HOLDS_MASK | HOLDS_NODATA,
            .types = ALL,
            .codecs = ALL,
        },
    [FORMAT_FITS] =
        {
            .title = "FITS",
            .suffixes = {"fits", "fit", "fts", "fz", "fits.gz", "fit.gz", "fts.gz", "fits.fz", "fit.fz",
                         "fts.fz"},
            .signatures = {{BYTES("SIMPLE  =")}, {BYTES("\x1f\x8b")} /* gzip */},
            .reader = &fits_reader,
            .writer = &fits_writer,
            .traits = HOLDS_PAGES | HOLDS_BANDS | HOLDS_ALPHA | HOLDS_CMYK | HOLDS_NODATA,
            .types = ALL & ~BIT(SAMPLE_F16),
            .codecs = BIT(CODEC_NONE) | BIT(CODEC_DEFLATE),
        },
    [FORMAT_JPEG] =
        {
            .title = "JPEG",
            .suffixes = {"jpg", "jpeg", "jpe", "jfif"},
            .signatures = {{BYTES("\xff\xd8\xff")}},
#ifdef HAVE_JPEG
            .reader = &jpeg_reader,
            .writer = &jpeg_writer,
#endif
            .library = "libjpeg",
            .traits = HOLDS_FRAMES | HOLDS_CMYK | TAKES_QUALITY,
            .types = BIT(SAMPLE_U8),
        },
    [FORMAT_PNM] =
        {
            .title = "PNM",
            .suffixes = {"pnm", "pbm", "pgm", "ppm", "pam", "pfm"},
            .signatures = {{BYTES("P1 ")},
                           {BYTES("P2 ")},
                           {BYTES("P3 ")},
                           {BYTES("P4 ")},
                           {BYTES("P5 ")},
                           {BYTES("P6 ")},
                           {BYTES("P7 ")},
                           {BYTES("PF ")},
                           {BYTES("Pf ")}},
            .reader = &pnm_reader,
            .writer = &pnm_writer,
            .traits = STRAIGHTENS_ALPHA | HOLDS_FRAMES | HOLDS_PAGES | HOLDS_BANDS | HOLDS_ALPHA | HOLDS_CMYK,
            .types = BIT(SAMPLE_U8) | BIT(SAMPLE_U16) | BIT(SAMPLE_F32),
            .codecs = BIT(CODEC_NONE),
        },
    [FORMAT_NPY] =
        {
            .title = "NPY",
            .suffixes = {"npy"},
            .signatures = {{BYTES("\x93NUMPY")}},
            .reader = &npy_reader,
            .writer = &npy_writer,
            .traits = HOLDS_PAGES | HOLDS_BANDS | HOLDS_ALPHA | HOLDS_CMYK,
            .types = ALL,
            .codecs = BIT(CODEC_NONE),
        },
    [FORMAT_EXR] =
        {
            .title = "OpenEXR",
            .suffixes = {"exr"},
            .signatures = {{BYTES("v/1\1")}},
#ifdef HAVE_EXR
            .reader = &exr_reader,
            .writer = &exr_writer,
#endif
            .library = "OpenEXRCore",
            .traits = HOLDS_PAGES | HOLDS_BANDS | HOLDS_ALPHA | NARROWS_HALVES,
            .types = BIT(SAMPLE_F16) | BIT(SAMPLE_F32),
            .codecs = BIT(CODEC_NONE) | BIT(CODEC_DEFLATE),
        },
};

#define CONVERT "which fftconv cannot read; convert it to PNG or TIFF first"

/* What people are likely to bring instead. */
static const struct {
    Signature signature;
    const char *description;
} foreign_formats[] = {
    {{BYTES("BZh")}, "compressed with bzip2; pipe it in through bzcat"},
    {{BYTES("\3757zXZ")}, "compressed with xz; pipe it in through xzcat"},
    {{BYTES("\x28\xb5\x2f\xfd")}, "compressed with zstd; pipe it in through zstdcat"},
    {{BYTES("PK\3\4")}, "a ZIP or .npz archive; unpack it first"},
    {{BYTES("version https://")}, "a Git LFS pointer; fetch the image with git lfs pull"},
    {{BYTES("GIF8")}, "a GIF image, " CONVERT},
    {{BYTES("RIFF????WEBP")}, "a WebP image, " CONVERT},
    {{BYTES("BM????\0\0\0\0")}, "a BMP image, " CONVERT},
    {{BYTES("????ftypavi")}, "an AVIF image, " CONVERT},
    {{BYTES("????ftyphei")}, "a HEIF image, " CONVERT},
    {{BYTES("????ftypmif1")}, "a HEIF image, " CONVERT},
    {{BYTES("\0\0\0\fjP  ")}, "a JPEG 2000 image, " CONVERT},
    {{BYTES("\xff\x4f\xff\x51")}, "a JPEG 2000 image, " CONVERT},
    {{BYTES("\0\0\0\fJXL ")}, "a JPEG XL image, " CONVERT},
    {{BYTES("\xff\x0a")}, "a JPEG XL image, " CONVERT},
    {{BYTES("8BPS")}, "a Photoshop document, " CONVERT},
    {{BYTES("%PDF")}, "a PDF document, " CONVERT},
    {{BYTES("\x89HDF")}, "an HDF5 file, " CONVERT},
    {{BYTES("MATLAB ")}, "a MATLAB data file, " CONVERT},
};

static bool byte_matches(char pattern, uint8_t byte)
{
    return pattern == '?' || (uint8_t)pattern == byte || (pattern == ' ' && (isspace(byte) || byte == '#'));
}

static bool matches(const Signature *signature, const uint8_t *bytes, int64_t length)
{
    if (signature->length == 0 || signature->length > length)
        return false;
    for (int i = 0; i < signature->length; i++)
        if (!byte_matches(signature->bytes[i], bytes[i]))
            return false;
    return true;
}

static void describe_foreign(const uint8_t *bytes, int64_t length, Error *error)
{
    for (size_t i = 0; i < COUNT_OF(foreign_formats); i++)
        if (matches(&foreign_formats[i].signature, bytes, length)) {
            error_set(error, "is %s", foreign_formats[i].description);
            return;
        }
    error_set(error, "%s",
              length == 0 ? "is empty" : "is not a PNG, TIFF, FITS, JPEG, PNM, NPY or OpenEXR image");
}

FormatId format_by_signature(const uint8_t *bytes, int64_t length, Error *error)
{
    for (FormatId id = FORMAT_AUTO + 1; id < COUNT_OF(formats); id++)
        for (size_t i = 0; i < COUNT_OF(formats[id].signatures); i++)
            if (matches(&formats[id].signatures[i], bytes, length))
                return id;
    describe_foreign(bytes, length, error);
    return FORMAT_AUTO;
}

FormatId format_by_name(const char *name)
{
    for (FormatId id = FORMAT_AUTO + 1; id < COUNT_OF(formats); id++)
        for (const char *const *suffix = formats[id].suffixes; *suffix; suffix++)
            if (strcasecmp(name, *suffix) == 0)
                return id;
    return FORMAT_AUTO;
}

const char *path_suffix(const char *path)
{
    const char *slash = strrchr(path, '/'), *dot = strrchr(slash ? slash : path, '.');
    return dot ? dot + 1 : "";
}

const char *path_whole_suffix(const char *path)
{
    const char *last = path_suffix(path), *before = *last ? last - 1 : path;
    while (before > path && before[-1] != '.' && before[-1] != '/')
        before--;
    return before > path && before[-1] == '.' && format_by_name(before) != FORMAT_AUTO ? before : last;
}

bool format_check_built(FormatId format, Error *error)
{
    return formats[format].reader ||
           FAIL(error, "this fftconv was built without %s; install %s and build it again",
                formats[format].title, formats[format].library);
}

bool format_has(FormatId format, FormatTrait trait)
{
    return formats[format].traits & trait;
}

bool format_holds_type(FormatId format, SampleType type)
{
    return formats[format].types & BIT(type);
}
