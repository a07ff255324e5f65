#include "cli/option_table.h"

#include "cli/option_setters.h"

#define KEYWORDS(...) .keywords = ((const char *const[]){__VA_ARGS__, NULL})
#define SET(setter, member) .apply = (setter), .field_offset = offsetof(Options, member)

const char *const backend_names[] = {"auto", "cpu", "cuda", NULL};
const char *const method_names[] = {"auto", "fft", "direct", "separable", NULL};

/* clang-format off */
const Option option_table[] = {
    {"kernel", 'k', "SPEC", "a generator, a matrix or a file; repeat it for a filter bank",
     .apply = add_kernel, .heading = "Kernel"},
    {"normalize", 'n', "HOW",
     "divide the kernel by its sum (default: only if it is an integer image), or as HOW says",
     SET(set_keyword, kernel.normalization), KEYWORDS("sum", "abs", "peak", "none"), .first_keyword = NORMALIZE_SUM,
     .bare_value = "sum"},
    {"kernel-zoom", 0, "F", "resample the kernel to F times its size",
     SET(set_positive, kernel.zoom)},

    {"correlate", 0, NULL, "do not flip the kernel, like OpenCV and libvips",
     SET(set_flag, settings.geometry.correlate), .heading = "Geometry"},
    {"origin", 0, "WHERE", "the weight that lies over each result pixel",
     SET(set_origin, settings.geometry.origin), KEYWORDS("center", "center-low", "peak", "X,Y"),
     .first_keyword = ORIGIN_CENTER},
    {"mode", 'm', "MODE", "the size of the result",
     SET(set_keyword, settings.geometry.mode), KEYWORDS("same", "full", "valid")},
    {"boundary", 'b', "RULE[,RULE]", "what lies beyond the edge (in x, then in y)",
     SET(set_boundary, settings.geometry),
     KEYWORDS("replicate", "zero", "constant:V", "symmetric", "reflect101", "wrap", "renormalize")},
    {"region", 0, "WxH+X+Y", "compute only this window of the result",
     SET(set_region, settings.geometry.region)},

    {"type", 't', "TYPE", "the output's sample type (default: the input's)",
     SET(set_type, settings.samples), .keywords = sample_type_names, .heading = "Samples"},
    {"gain", 0, "F", "multiply the result by F",
     SET(set_finite, settings.samples.gain)},
    {"bias", 0, "F", "then add F",
     SET(set_finite, settings.samples.bias)},
    {"abs", 0, NULL, "take the magnitude, before gain and bias",
     SET(set_flag, settings.samples.absolute)},
    {"rescale", 0, NULL, "map the input type's range to the output type's",
     SET(set_flag, settings.samples.rescale)},
    {"linear", 0, NULL, "convolve sRGB colours in linear light",
     SET(set_flag, settings.samples.linear)},
    {"missing", 0, "HOW", "what becomes of NaN and nodata",
     SET(set_keyword, settings.samples.missing), KEYWORDS("keep", "interpolate", "fill", "propagate", "skip", "zero"),
     .first_keyword = MISSING_KEEP},
    {"nodata", 0, "V", "the input's mark for missing samples, or none",
     SET(set_nodata, settings.samples)},
    {"output-nodata", 0, "V", "the output's mark for missing samples",
     SET(set_output_nodata, settings.samples)},
    {"alpha", 0, "HOW", "how transparency is treated",
     SET(set_keyword, settings.samples.alpha), KEYWORDS("weighted", "keep", "plain")},
    {"precision", 0, "P", "the width of the arithmetic",
     SET(set_keyword, settings.engine.precision), KEYWORDS("auto", "single", "double")},

    {"output", 'o', "PATH", "a file, a directory, or a template with {name}, {kernel} or {shard}",
     SET(set_text, output), .heading = "Files"},
    {"format", 'f', "NAME", "the output's format (default: by its suffix, else the input's)",
     SET(set_format, write.format), .keywords = format_names + FORMAT_PNG, .first_keyword = FORMAT_PNG},
    {"compress", 0, "CODEC[:LEVEL]", "the output's compression (default: by the formats)",
     SET(set_compression, write), KEYWORDS("none", "deflate", "lzw", "zstd"), .first_keyword = CODEC_NONE},
    {"quality", 0, "Q", "JPEG quality, from 1 to 100 (default: 95)",
     SET(set_quality, write.quality)},
    {"hdu", 0, "WHICH", "the FITS image to read: a number or an EXTNAME",
     SET(set_text, hdu)},
    {"in-place", 0, NULL, "allow -o to name the input, and replace it",
     SET(set_flag, in_place)},

    {"backend", 0, "B", "where to compute",
     SET(set_keyword, settings.engine.backend), .keywords = backend_names, .heading = "Running"},
    {"device", 0, "N[,N]...", "the GPUs to use (default: 0)",
     SET(set_devices, settings.engine)},
    {"method", 0, "M", "how to compute",
     SET(set_keyword, settings.engine.method), .keywords = method_names},
    {"tile", 0, "WxH", "the transform size of one tile (default: planned)",
     SET(set_tile, settings.engine)},
    {"threads", 'j', "N", "use N threads (default: the processors allowed)",
     SET(set_threads, settings.engine.threads)},
    {"memory", 0, "SIZE", "stay under SIZE, such as 512M (default: half the memory allowed)",
     SET(set_bytes, settings.engine.memory_bytes)},
    {"shard", 0, "I/N", "do share I of N: every Nth input, or one band of a single input",
     .apply = set_shard},

    {"explain", 0, NULL, "print the plan as JSON and convolve nothing",
     SET(set_flag, explain), .heading = "Seeing"},
    {"stats", 0, NULL, "print counts and times as JSON on standard error",
     SET(set_flag, stats)},
    {"plot-kernel", 0, "FILE", "draw the kernel and its frequency response",
     SET(set_text, plot_path)},
    {"progress", 0, "WHEN", "show a progress bar",
     SET(set_keyword, progress), KEYWORDS("auto", "always", "never"), .bare_value = "always"},
    {"quiet", 'q', NULL, "print no warnings and no progress bar",
     SET(set_flag, quiet)},
    {"help", 0, NULL, "print this help and exit",
     SET(set_flag, help)},
    {"version", 0, NULL, "print the version and exit",
     SET(set_flag, version)},
    {0},
};
/* clang-format on */

_Static_assert(COUNT_OF(option_table) <= MAX_OPTIONS, "raise MAX_OPTIONS");
