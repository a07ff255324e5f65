/* The files in which GDAL keeps what an image's own format does not say: FILE.aux.xml, FILE.msk, a world
 * file, .prj and RPCs. They speak of the first page of a TIFF, PNG, JPEG or PNM. */
#pragma once

#include "io/map.h"
#include "io/writer.h"

#include <limits.h>

typedef enum {
    SIDECAR_AUX,
    SIDECAR_MASK,
    SIDECAR_OVERVIEWS,
    SIDECAR_MASK_OVERVIEWS,
    SIDECAR_LONG_ERDAS, /* x.tif.aux, which holds overviews too */
    SIDECAR_PROJECTION, /* this and the rest are named after the stem */
    SIDECAR_ERDAS,      /* x.aux */
    SIDECAR_RPB,        /* x.rpb and x_rpc.txt: a satellite's rational polynomial coefficients */
    SIDECAR_RPC,
    SIDECAR_WORLD,        /* x.tfw; these three are in the order in which GDAL tries them */
    SIDECAR_LONG_WORLD,   /* x.tifw */
    SIDECAR_COMMON_WORLD, /* x.wld */
    SIDECAR_KINDS
} SidecarKind;

static inline bool format_has_sidecars(FormatId format)
{
    return format == FORMAT_TIFF || format == FORMAT_PNG || format == FORMAT_JPEG || format == FORMAT_PNM;
}

/* Whether there is such a file, with its suffix in lower or in upper case. If there is none, `path` is the
 * name that a new one should get, or empty if it can have none. */
bool sidecar_exists(const char *image, SidecarKind kind, char path[PATH_MAX]);

/* Whether the file is in Erdas's format and names this image as its own. */
bool erdas_file_is_of(const char *path, const char *image);

/* False if the image's directory is known to hold no sidecar. This keeps a large batch from looking for each
 * one, which takes as long as convolving a tiny image. */
bool sidecars_may_exist(const char *image, bool is_output);

typedef struct Sidecars {
    char *aux, *projection; /* the texts of FILE.aux.xml and .prj, or NULL */
    char *rpb, *rpc;        /* likewise, of the two kinds of RPC file */
    char aux_path[PATH_MAX], mask_path[PATH_MAX], world_path[PATH_MAX]; /* empty if there is none */
    int nodata_bands;
    double nodata; /* as FILE.aux.xml gives it for so many bands */
    MapGrid grid;
    bool moves_grid;       /* it comes from these files, and not from the image's tags */
    bool is_placed;        /* they hold some part of the georeference */
    Reader *mask;          /* these two, if they are not NULL, make the page's mask plane */
    double *hidden_colour; /* by channel: GDAL's NODATA_VALUES */
} Sidecars;

static inline bool sidecars_hold_georeference(const Sidecars *sidecars)
{
    return sidecars->is_placed || sidecars->rpb || sidecars->rpc;
}

/* For reader.c, before the format opens the file and after. `reader->sidecars` may stay NULL. */
bool sidecars_find(Reader *reader, Error *error);
bool sidecars_apply(Reader *reader, Error *error);

/* For a format whose own tags say some of the same, and which so takes nodata and scales itself. */
bool sidecars_read_scales(const Sidecars *sidecars, InputPage *page, Error *error);
bool sidecars_add_to_tags(Reader *reader, const MapGrid *grid, Span nodata_values, Error *error);

/* Whether they make the mask plane of the current page. The second then fills the last plane of a view that
 * has its channels. */
bool sidecars_make_mask(const Reader *reader);
bool sidecars_read_mask(const Reader *reader, int worker, int64_t x, int64_t y, const View *into,
                        Error *error);

void sidecars_free(Sidecars *sidecars);

/* Whether an output gets sidecars like those of its origin, which may be NULL. */
bool sidecars_follow(const Reader *origin, FormatId format, const char *path);

/* Commits the writer's outfile together with its sidecars, and removes those of the file it replaces. */
bool sidecars_commit(const Writer *writer, Error *error);
