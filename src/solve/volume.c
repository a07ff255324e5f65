#include "solve/volume.h"

#include "plan/samples.h"
#include "plan/schedule.h"

static View shape_of(const Convolution *convolution, Input input, int64_t span)
{
    const Companion samples = input_samples(convolution, input);
    return view_by_lines(NULL, samples.type, span, 1, samples.planes + samples.marking.has_mask);
}

static View result_shape(const Convolution *convolution, int64_t width, int64_t height)
{
    return view_by_lines(NULL, convolution->result_type, width, height,
                         convolution->channel_count + convolution->result_marking.has_mask);
}

/* The rows of a band, and where they lie in one buffer. */
typedef struct {
    int64_t source_rows, origin_rows, result_rows;
    int64_t origin_copies; /* 0 where the origin's rows are among the source's */
    int64_t table_bytes, input_bytes[INPUTS], bytes;
} RowsLayout;

static RowsLayout lay_out(const Convolution *convolution, int64_t span, int64_t width, int64_t height,
                          int64_t depth)
{
    const Stencil *stencil = convolution->stencils;
    RowsLayout layout = {.source_rows = (height + stencil->height - 1) * (depth + stencil->depth - 1),
                         .result_rows = height * depth};
    layout.origin_rows = convolution_reads_origin(convolution) ? layout.result_rows : 0;
    layout.origin_copies = origin_is_in_stencil(convolution) ? 0 : layout.origin_rows;
    layout.table_bytes =
        (INPUTS * (layout.source_rows + layout.origin_rows) + layout.result_rows) * (int64_t)sizeof(void *);
    layout.bytes =
        layout.table_bytes + depth * height * result_shape(convolution, width, 1).y_stride + LINE_ALIGNMENT;
    for (Input input = 0; input < INPUTS; input++) {
        layout.input_bytes[input] = round_up((layout.source_rows + layout.origin_copies) *
                                                 shape_of(convolution, input, span).y_stride,
                                             sizeof(double));
        layout.bytes += layout.input_bytes[input];
    }
    return layout;
}

int64_t volume_rows_bytes(const Convolution *convolution, int64_t width, int64_t height, int64_t depth)
{
    const int64_t reach = convolution->stencils->width + llabs(convolution->origin_x - convolution->left);
    const int64_t span = convolution->boundary[AXIS_X].rule == BOUNDARY_WRAP
                             ? convolution->source_width
                             : min64(width + reach, convolution->source_width);
    return lay_out(convolution, span, width, height, depth).bytes;
}

typedef struct {
    const Volume *volume;
    const Convolution *convolution;
    Input input;
    int channel;
    int64_t x;
    View row; /* the next free one */
} RowCopier;

static bool copy_plane(const RowCopier *copier, const Store *store, int64_t y, int plane, Error *error)
{
    const View line = view_planes(copier->row, plane, 1);
    return store_read(store, copier->x, y, plane, &line, error);
}

static bool copy_row(const RowCopier *copier, const Store *store, int64_t y, Error *error)
{
    const int planes = copier->row.planes, alpha = copier->convolution->alpha_channel;
    if (copier->channel == ALL_CHANNELS || planes <= 2)
        return store_read(store, copier->x, y, 0, &copier->row, error);
    /* The last plane may be a mask. */
    return copy_plane(copier, store, y, copier->channel, error) &&
           copy_plane(copier, store, y, planes - 1, error) &&
           (alpha < 0 || copy_plane(copier, store, y, alpha, error));
}

static bool copy_rows(RowCopier *copier, const uint8_t **table, int64_t top, int64_t height, int64_t front,
                      int64_t depth, Error *error)
{
    const Convolution *convolution = copier->convolution;
    for (int64_t slice = 0; slice < depth; slice++) {
        const int64_t z = boundary_index(input_rule(convolution, copier->input, AXIS_Z), front + slice,
                                         copier->volume->depth);
        const Store *store = z == OUTSIDE ? NULL : copier->volume->input(copier->volume, z, copier->input);
        for (int64_t row = 0; row < height; row++, copier->row.data += copier->row.y_stride) {
            const int64_t y = store ? boundary_index(input_rule(convolution, copier->input, AXIS_Y),
                                                     top + row, convolution->source_height)
                                    : OUTSIDE;
            *table++ = y == OUTSIDE ? NULL : copier->row.data;
            if (y != OUTSIDE && !copy_row(copier, store, y, error))
                return false;
        }
    }
    return true;
}

static bool read_input(RowCopier *copier, Band *band, const RowsLayout *layout, const uint8_t **table,
                       Error *error)
{
    const Convolution *convolution = copier->convolution;
    const Stencil *stencil = convolution->stencils;
    const Rect area = band->area;
    const int64_t rows = area.height + stencil->height - 1, depth = layout->result_rows / area.height;
    const uint8_t **origin = table + layout->source_rows;
    band->inputs[copier->input] =
        (InputRows){copier->x, copier->row.width, table, layout->origin_rows ? origin : NULL};
    if (!copy_rows(copier, table, convolution->top + area.y, rows, convolution->front + band->z,
                   depth + stencil->depth - 1, error))
        return false;
    if (layout->origin_copies > 0)
        return copy_rows(copier, origin, convolution->origin_y + area.y, area.height,
                         convolution->origin_z + band->z, depth, error);
    for (int64_t n = 0; n < layout->origin_rows; n++)
        origin[n] = table[(n / area.height + convolution->origin_z - convolution->front) * rows +
                          n % area.height + convolution->origin_y - convolution->top];
    return true;
}

bool volume_read_rows(const Volume *volume, const Convolution *convolution, VolumeRows *rows, Rect area,
                      int64_t z, int64_t depth, int channel, Error *error)
{
    const Columns columns = source_columns(convolution, &(Blocking){.width = 1}, area.x, area.width);
    const RowsLayout layout = lay_out(convolution, columns.count, area.width, area.height, depth);
    if (!slab_reserve(&rows->memory, layout.bytes, error))
        return false;
    const uint8_t **table = (const uint8_t **)rows->memory.data;
    uint8_t *next = rows->memory.data + layout.table_bytes;
    rows->band = (Band){.area = area, .z = z, .more_slices = depth - 1};
    for (Input input = 0; input < INPUTS; input++) {
        RowCopier copier = {volume,  convolution,   input,
                            channel, columns.first, shape_of(convolution, input, columns.count)};
        copier.row.data = next;
        if (copier.row.planes > 0 && !read_input(&copier, &rows->band, &layout, table, error))
            return false;
        table += layout.source_rows + layout.origin_rows;
        next += layout.input_bytes[input];
    }
    uint8_t **results = (uint8_t **)table;
    for (int64_t n = 0; n < layout.result_rows; n++)
        results[n] = next + n * result_shape(convolution, area.width, 1).y_stride;
    rows->band.result_rows = results;
    return true;
}

bool volume_move_results(const Volume *volume, const VolumeRows *rows, int plane, bool writes, Error *error)
{
    const Band *band = &rows->band;
    const Rect area = band->area;
    for (int64_t slice = 0; slice <= band->more_slices; slice++) {
        View view = result_shape(&volume->convolution, area.width, area.height);
        view.data = band->result_rows[slice * area.height];
        if (plane != ALL_CHANNELS)
            view = view_planes(view, plane, 1);
        if (!store_move(volume->result(volume, band->z + slice), area.x, area.y, (int)max64(plane, 0), &view,
                        writes, error))
            return false;
    }
    return true;
}
