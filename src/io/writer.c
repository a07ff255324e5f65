#include "io/writer.h"

#include "io/format_table.h"
#include "io/half.h"
#include "io/sidecar/sidecar.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

FormatId writer_format(const char *path, FormatId wanted, FormatId origin)
{
    if (wanted != FORMAT_AUTO)
        return wanted;
    const FormatId by_suffix = format_by_name(path_whole_suffix(path));
    return by_suffix != FORMAT_AUTO ? by_suffix : origin;
}

/* A name such as x.webp must not hold another format, but frame.001 and the input's own suffix may. */
static bool check_suffix(const Writer *writer, Error *error)
{
    const char *suffix = path_whole_suffix(writer->path);
    if (writer->options.format != FORMAT_AUTO || format_by_name(suffix) != FORMAT_AUTO)
        return true;
    if (writer->origin && (!isalpha((unsigned char)suffix[0]) || !outfile_would_seek(writer->path) ||
                           strcasecmp(suffix, path_suffix(writer->origin->name)) == 0))
        return true;
    return FAIL_USAGE_ADVISING(error, REMEDY_NAME_FORMAT,
                               "the name does not end in a suffix that fftconv writes, such as .png, .tif, "
                               ".fits, .jpg, .pnm, .npy or .exr");
}

static bool check_options(const Format *format, const WriteOptions *options, Error *error)
{
    if (options->quality != 0 && !(format->traits & TAKES_QUALITY))
        return FAIL_USAGE_ADVISING(error, REMEDY_NO_QUALITY, "%s has no quality, which is for JPEG",
                                   format->title);
    if (options->codec == CODEC_AUTO || format->codecs & 1U << options->codec)
        return true;
    const Remedy remedy = format->traits & TAKES_QUALITY         ? REMEDY_QUALITY
                          : format->codecs & 1U << CODEC_DEFLATE ? REMEDY_DEFLATE
                                                                 : REMEDY_NO_COMPRESSION;
    return FAIL_USAGE_ADVISING(error, remedy, "%s cannot be written with this compression", format->title);
}

static bool check_type(const Format *format, const Raster *raster, Error *error)
{
    if (raster->type == SAMPLE_F16 && raster->marking.has_nodata && !half_holds(raster->marking.nodata))
        return FAIL_ADVISING(error, REMEDY_OUTPUT_NODATA,
                             "f16 cannot hold the nodata value %.9g, though it holds nan",
                             raster->marking.nodata);
    /* Beside labels, OpenEXR's other channels are f64 only on their way to the file. */
    if (format->types & 1U << raster->type || (format == &formats[FORMAT_EXR] && raster->holds_labels))
        return true;
    const bool is_narrower = sample_is_float(raster->type) && format->types & 1U << SAMPLE_F32;
    const Remedy remedy = is_narrower                        ? REMEDY_F32
                          : format->types & 1U << SAMPLE_U16 ? REMEDY_U8_OR_U16
                          : format->types & 1U << SAMPLE_U8  ? REMEDY_U8
                                                             : REMEDY_F16_OR_F32;
    return FAIL_ADVISING(error, remedy, "%s cannot hold %s samples, but TIFF can", format->title,
                         sample_type_names[raster->type]);
}

/* An array does not say what its channels are, but in a picture a second or a fourth one is alpha. */
static bool check_channels(const Format *format, const Raster *raster, bool is_array, Error *error)
{
    if (is_array && raster->channels <= 4 && format->traits & HOLDS_ALPHA)
        return true;
    const bool has_alpha = raster->transparency != TRANSPARENCY_NONE, is_cmyk = raster->colour == COLOUR_CMYK;
    const int colours = raster->channels - has_alpha;
    if (has_alpha && !(format->traits & HOLDS_ALPHA))
        return FAIL(error, "%s cannot hold alpha; write PNG or TIFF instead", format->title);
    if (is_cmyk && !(format->traits & HOLDS_CMYK))
        return FAIL(error, "%s cannot hold CMYK channels; write JPEG or TIFF instead", format->title);
    const bool is_picture = (is_cmyk ? colours == 4 : colours == 1 || colours == 3) &&
                            raster->colour != COLOUR_OTHER &&
                            (!has_alpha || raster->alpha_channel == colours);
    return is_picture || format->traits & HOLDS_BANDS ||
           FAIL(error, "%s cannot hold %d channels that are neither grey nor RGB, but TIFF can",
                format->title, raster->channels);
}

static bool check_pages(const Writer *writer, const Format *format, Error *error)
{
    if (writer->page_count > 1 && !(format->traits & HOLDS_PAGES))
        return FAIL(error, "%s holds one page, and there are %" PRId64 "; write TIFF or FITS instead",
                    format->title, writer->page_count);
    const bool is_array = writer->origin && writer->origin->format == FORMAT_NPY;
    for (int64_t i = 0; i < writer->page_count; i++)
        if (!check_type(format, &writer->pages[i].raster, error) ||
            !check_channels(format, &writer->pages[i].raster, is_array, error))
            return false;
    return true;
}

static void warn_of_lost_placement(const Writer *writer)
{
    const Sidecars *sidecars = writer->origin ? writer->origin->sidecars : NULL;
    if (sidecars && sidecars_hold_georeference(sidecars) &&
        !sidecars_follow(writer->origin, writer->format, writer->path)) {
        warn_about(writer->options.warnings, writer->name,
                   "cannot hold the georeference that lies beside the input; write a TIFF, PNG or JPEG file "
                   "to keep it");
        return;
    }
    if (!writer->origin || writer->origin->format == writer->format)
        return;
    for (int64_t i = 0; i < writer->page_count; i++) {
        const InputPage *source = writer->pages[i].source;
        if (source && source->metadata.placement) {
            warn_about(writer->options.warnings, writer->name, "%s cannot hold the %s; write %s to keep it",
                       formats[writer->format].title, source->metadata.placement,
                       formats[writer->origin->format].title);
            return;
        }
    }
}

static void warn_of_other_images(const Writer *writer)
{
    const int64_t count = writer->origin ? writer->origin->images_passed_over : 0;
    if (count > 0)
        warn_advising(writer->options.warnings, writer->origin->name, (Advice){.remedy = REMEDY_PICK_HDUS},
                      "only the first of %" PRId64 " images is convolved, and the rest are %s", count + 1,
                      writer->format == FORMAT_FITS ? "copied unchanged" : "left out");
}

static void strip_origin(const Writer *writer)
{
    for (int64_t i = 0; writer->options.strips && writer->origin && i < writer->origin->page_count; i++)
        metadata_strip(&writer->origin->pages[i].metadata);
}

static bool prepare(Writer *writer, Error *error)
{
    const Format *format = &formats[writer->format];
    if (!check_suffix(writer, error) || !format_check_built(writer->format, error) ||
        !check_options(format, &writer->options, error) || !check_pages(writer, format, error))
        return false;
    strip_origin(writer);
    if (!(writer->blockings = ALLOCATE(Blocking, writer->page_count, error)) ||
        !(writer->coders = ALLOCATE(Coder, writer->options.workers, error)) ||
        !(writer->state = allocate(1, format->writer->state_bytes, error)) ||
        !format->writer->prepare(writer, error))
        return false;
    const int64_t table_bytes = writer->page_count * (int64_t)(sizeof(OutputPage) + sizeof(Blocking));
    for (int64_t i = 0; i < writer->page_count; i++)
        writer->blockings[i].fixed_bytes = size_sum(writer->blockings[i].fixed_bytes, table_bytes);
    warn_of_lost_placement(writer);
    warn_of_other_images(writer);
    return true;
}

static Writer *create(const Writer *fields, Error *error)
{
    Writer *writer = duplicate(fields, sizeof *fields, error);
    if (writer && prepare(writer, error))
        return writer;
    error_name_file(error, fields->name);
    writer_close(writer);
    return NULL;
}

Writer *writer_prepare(const char *path, const OutputPage *pages, int64_t page_count, Reader *origin,
                       const WriteOptions *options, Error *error)
{
    const Writer fields = {
        .path = path,
        .name = strcmp(path, "-") == 0 ? "standard output" : path,
        .format = writer_format(path, options->format, origin ? origin->format : FORMAT_AUTO),
        .pages = pages,
        .page_count = page_count,
        .origin = origin,
        .options = *options,
    };
    return create(&fields, error);
}

Writer *writer_next_frame(Writer *first, const OutputPage *page, Reader *origin, Error *error)
{
    Writer fields = {.path = first->path,
                     .name = first->name,
                     .format = first->format,
                     .pages = page,
                     .page_count = 1,
                     .origin = origin,
                     .options = first->options,
                     .first_frame = first};
    fields.options.warnings = NULL; /* they would repeat the first frame's */
    return create(&fields, error);
}

static const FormatWriter *format_of(const Writer *writer)
{
    return formats[writer->format].writer;
}

bool writer_begin_page(Writer *writer, int64_t page, Error *error)
{
    if (!writer->outfile)
        writer->outfile =
            writer->first_frame ? writer->first_frame->outfile : outfile_open(writer->path, error);
    writer->current_page = page;
    return (writer->outfile && format_of(writer)->begin_page(writer, error)) || FAIL_IN(error, writer->name);
}

/* Of unsigned samples, with alpha in the last plane. */
static void divide_by_alpha(const View *view, const Raster *raster)
{
    const double opaque = raster_opaque(raster), white = raster_white(raster);
    for (int64_t y = 0; y < view->height; y++)
        for (int64_t at = 0; at < view->width * view->x_stride; at += view->x_stride) {
            const double alpha = sample_get(view_line(view, y, view->planes - 1) + at, view->type, 0);
            const double factor = alpha > 0 ? opaque / alpha : 0;
            for (int plane = 0; plane < view->planes - 1; plane++) {
                uint8_t *sample = view_line(view, y, plane) + at;
                sample_put(sample, view->type, 0,
                           fmin(rint(sample_get(sample, view->type, 0) * factor), white));
            }
        }
}

bool writer_encode(Writer *writer, int worker, Piece *piece, Error *error)
{
    const Raster *raster = &writer->pages[writer->current_page].raster;
    if (raster->type == SAMPLE_F16 && !(formats[writer->format].traits & NARROWS_HALVES))
        view_narrow_to_half(&piece->view, raster->marking.has_nodata ? (float)raster->marking.nodata : NAN);
    if (raster->transparency == TRANSPARENCY_PREMULTIPLIED &&
        formats[writer->format].traits & STRAIGHTENS_ALPHA)
        divide_by_alpha(&piece->view, raster);
    return (format_of(writer)->encode ? format_of(writer)->encode(writer, worker, piece, error)
                                      : raw_encode(&writer->layout, piece, error)) ||
           FAIL_IN(error, writer->name);
}

bool writer_append(Writer *writer, const Piece *piece, Error *error)
{
    const bool done = format_of(writer)->append ? format_of(writer)->append(writer, piece, error)
                      : writer->layout.x_stride
                          ? raw_append(writer->outfile, &writer->layout, piece, error)
                          : outfile_write(writer->outfile, piece->packet.data, piece->packet.length, error);
    return done || FAIL_IN(error, writer->name);
}

static void close_format(Writer *writer)
{
    if (writer->state && format_of(writer)->close)
        format_of(writer)->close(writer);
    free(writer->state);
    coders_free(writer->coders, writer->options.workers);
    writer->state = writer->coders = NULL;
}

bool writer_finish(Writer *writer, Error *error)
{
    strip_origin(writer); /* of what a pipe has brought after its pixels */
    if ((format_of(writer)->finish && !format_of(writer)->finish(writer, error)) ||
        !outfile_flush(writer->outfile, error))
        return FAIL_IN(error, writer->name);
    close_format(writer);
    return true;
}

bool writer_commit(Writer *writer, Error *error)
{
    return ((!writer->state || writer_finish(writer, error)) && sidecars_commit(writer, error)) ||
           FAIL_IN(error, writer->name);
}

void writer_close(Writer *writer)
{
    if (!writer)
        return;
    close_format(writer);
    if (!writer->first_frame)
        outfile_close(writer->outfile);
    free(writer->blockings);
    free(writer);
}
