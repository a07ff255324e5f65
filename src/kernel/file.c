#include "kernel/file.h"

#include "io/format_table.h"
#include "kernel/image.h"
#include "kernel/text.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

/* A spec, cut into the path and what stands in brackets after it. */
typedef struct {
    char path[PATH_MAX];
    const char *first, *second; /* each may be NULL */
    bool says_each;             /* the last bracket, which is neither of those */
} Address;

static bool is_absent(const char *path)
{
    return access(path, F_OK) != 0 && (errno == ENOENT || errno == ENAMETOOLONG);
}

/* Brackets that are part of a real file's name stay in it. */
static bool parse_address(Address *address, const char *spec)
{
    address->first = address->second = NULL;
    if (strlen(spec) >= sizeof address->path)
        return false;
    memcpy(address->path, spec, strlen(spec) + 1);
    while (!address->second && is_absent(address->path)) {
        char *open = strrchr(address->path, '['), *close = open ? strchr(open, ']') : NULL;
        if (!close || close[1] != '\0' || open == address->path)
            break;
        *open = *close = '\0';
        address->second = address->first;
        address->first = open + 1;
    }
    const char **last = address->second ? &address->second : &address->first;
    address->says_each = *last && strcmp(*last, "each") == 0;
    if (address->says_each)
        *last = NULL;
    return true;
}

bool kernel_file_exists(const char *spec)
{
    Address address;
    return strcmp(spec, "-") == 0 || (parse_address(&address, spec) && !is_absent(address.path));
}

/* Stops at the first NUL, which no text holds, so that a device cannot feed it for ever. */
static bool read_text(KernelBuilder *builder, Infile *infile, Buffer *text, Error *error)
{
    const int64_t step = 64 * KIB;
    for (;;) {
        if (!buffer_reserve(text, step, error))
            return false;
        uint8_t *fresh = text->data + text->length;
        const int64_t count = infile_read_some(infile, fresh, step, error);
        if (count < 0 || !builder_claim(builder, (double)count, error))
            return false;
        text->length += count;
        if (count < step || memchr(fresh, '\0', (size_t)count))
            return true;
    }
}

static bool check_is_text(Span text, Error *error)
{
    if (!span_has(text, '\0'))
        return true;
    if (span_starts_with(text, "\xFF\xFE") || span_starts_with(text, "\xFE\xFF"))
        return FAIL(error, "is UTF-16 text; save it as UTF-8");
    if (span_starts_with(text, "MATLAB "))
        return FAIL(error, "is a binary MAT-file; use save -ascii -double, with the suffix .txt");
    format_by_signature((const uint8_t *)text.start, text.end - text.start, error); /* says what it is */
    return false;
}

static bool read_text_kernel(KernelBuilder *builder, Infile *infile, const Address *address, Error *error)
{
    if (address->second || address->says_each || (address->first && strcmp(address->first, "0") != 0))
        return FAIL(error, "is text, which has no pages to choose from");
    Buffer bytes = {0};
    bool parsed = read_text(builder, infile, &bytes, error);
    if (parsed) {
        const Span text = {(char *)bytes.data, (char *)bytes.data + bytes.length};
        parsed = check_is_text(text, error) && text_parse_file(builder, text, address->path, error);
    }
    buffer_free(&bytes);
    return parsed;
}

static bool choose_pages(const Reader *reader, const Address *address, PageRange *pages, Error *error)
{
    const bool is_fits = reader->format == FORMAT_FITS;
    const char *choice = is_fits ? address->second : address->first;
    *pages = (PageRange){0, reader->page_count};
    if (reader->images_passed_over > 0)
        return FAIL(error, "holds several images; choose one with FILE[N], where N is its HDU from 0");
    const int first_hdu = reader->pages[0].hdu, last_hdu = reader->pages[reader->page_count - 1].hdu;
    if (first_hdu != last_hdu && !address->says_each)
        return FAIL(error,
                    "has several HDUs named '%s'; choose one by its number, such as FILE[%d] or FILE[%d]",
                    address->first, first_hdu, last_hdu);
    if (!is_fits && address->second)
        return FAIL(error, "takes one [N]; only FITS takes [HDU][PLANE]");
    if (!choice)
        return true;
    Span digits = span_of(choice);
    pages->count = 1;
    if (!span_take_count(&digits, &pages->first) || !span_is_empty(digits) ||
        pages->first >= reader->page_count)
        return FAIL(error, "has no page [%s]; its last is [%" PRId64 "]", choice, reader->page_count - 1);
    return true;
}

/* Closes the infile. */
static bool read_image_kernel(KernelBuilder *builder, Infile *infile, const Address *address, bool as_seen,
                              Error *error)
{
    const ReadOptions options = {.hdus = (const char *[]){address->first},
                                 .hdu_count = address->first != NULL,
                                 .workers = 1,
                                 .is_kernel = true};
    Reader *reader = reader_open_infile(infile, address->path, &options, error);
    PageRange pages;
    builder->kernel.is_per_plane = address->says_each;
    const bool read = reader && choose_pages(reader, address, &pages, error) &&
                      kernel_image_read(builder, reader, pages, as_seen, error);
    reader_close(reader);
    return read;
}

static bool read_address(KernelBuilder *builder, const Address *address, bool as_seen, Error *error)
{
    Infile *infile = infile_open(address->path, error);
    if (!infile)
        return false;
    uint8_t start[SIGNATURE_BYTES];
    const int64_t length = infile_peek(infile, start, sizeof start, error);
    if (length >= 0 && format_by_signature(start, length, error) != FORMAT_AUTO)
        return read_image_kernel(builder, infile, address, as_seen, error);
    const bool read = length >= 0 && read_text_kernel(builder, infile, address, error);
    infile_close(infile);
    return read;
}

bool kernel_file_read(KernelBuilder *builder, const char *spec, bool as_seen, Error *error)
{
    Address address;
    if (!parse_address(&address, spec))
        return FAIL(error, "the name is too long");
    builder->kernel.path = duplicate(address.path, (int64_t)strlen(address.path), error);
    return (builder->kernel.path && read_address(builder, &address, as_seen, error)) ||
           FAIL_IN(error, address.path);
}
