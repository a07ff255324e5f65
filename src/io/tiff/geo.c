#include "io/tiff/geo.h"

#include "io/tiff/field.h"

typedef struct {
    double column, row, layer, east, north, height;
} Tiepoint;

enum { TIEPOINT_VALUES = 6, MATRIX_SIDE = 4, RPC_ROW_OFFSET = 2, RPC_COLUMN_OFFSET = 3 };

/* NULL unless the tag has at least this many. */
static const ExifField *find_doubles(const Exif *fields, int tag, int64_t least)
{
    const ExifField *field = exif_find(fields, EXIF_IMAGE, tag);
    return field && field->type == TIFF_DOUBLE && field->count >= least ? field : NULL;
}

bool geo_is_placed(const Exif *fields)
{
    return find_doubles(fields, TAG_GEO_TIEPOINTS, 1) || find_doubles(fields, TAG_GEO_MATRIX, 1) ||
           find_doubles(fields, TAG_GEO_RPC, 1);
}

static void move_tiepoints(const ExifField *points, const ExifField *pixel_scale, double x, double y)
{
    Tiepoint *point = points->values;
    if (pixel_scale && points->count == TIEPOINT_VALUES) {
        /* Many readers take it that a grid's tiepoint is at the corner, so it stays on its pixel. */
        const double *scale = pixel_scale->values;
        point->east += x * scale[0];
        point->north -= y * scale[1];
        return;
    }
    for (int64_t i = 0; i < points->count / TIEPOINT_VALUES; i++) {
        point[i].column -= x;
        point[i].row -= y;
    }
}

void geo_move(Exif *fields, int64_t x, int64_t y)
{
    const ExifField *points = find_doubles(fields, TAG_GEO_TIEPOINTS, TIEPOINT_VALUES);
    if (points)
        move_tiepoints(points, find_doubles(fields, TAG_GEO_PIXEL_SCALE, 2), (double)x, (double)y);

    const ExifField *matrix = find_doubles(fields, TAG_GEO_MATRIX, (int64_t)MATRIX_SIDE * MATRIX_SIDE);
    for (int axis = 0; matrix && axis < 3; axis++) {
        double *row = ((double(*)[MATRIX_SIDE])matrix->values)[axis];
        row[3] += row[0] * (double)x + row[1] * (double)y;
    }

    const ExifField *rpc = find_doubles(fields, TAG_GEO_RPC, RPC_COLUMN_OFFSET + 1);
    if (rpc) {
        ((double *)rpc->values)[RPC_ROW_OFFSET] -= (double)y;
        ((double *)rpc->values)[RPC_COLUMN_OFFSET] -= (double)x;
    }
}
