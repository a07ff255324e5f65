#include "io/tiff/layout.h"

bool layout_next_chunk(const TiffLayout *layout, Rect area, ChunkVisit *visit)
{
    const int64_t right = area.x + area.width, bottom = area.y + area.height;
    Rect *part = &visit->part;
    if (part->width == 0) {
        *part = area;
    } else if (++visit->plane == layout_planes(layout)) {
        visit->plane = 0;
        part->x += part->width;
        if (part->x == right) {
            part->x = area.x;
            part->y += part->height;
        }
    }
    part->width = min64(round_up(part->x + 1, layout->chunk_width), right) - part->x;
    part->height = min64(round_up(part->y + 1, layout->chunk_height), bottom) - part->y;
    visit->chunk = layout_chunk_at(layout, part->x, part->y, visit->plane);
    return part->width > 0 && part->height > 0;
}
