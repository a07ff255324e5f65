#include "transfer.cuh"

#include <algorithm>
#include <functional>

int64_t input_row_bytes(const Convolution &convolution, int input, int64_t span)
{
    const Companion layout = input_samples(&convolution, (Input)input);
    return span * (layout.planes + layout.marking.has_mask) * sample_bytes(layout.type);
}

int64_t result_row_bytes(const Convolution &convolution, int64_t width)
{
    return width * convolution.channel_count * sample_bytes(convolution.result_type);
}

void Mirror::assign(std::vector<const uint8_t *> rows, int64_t row_bytes, int64_t room)
{
    host = std::move(rows);
    host.erase(std::remove(host.begin(), host.end(), nullptr), host.end());
    std::sort(host.begin(), host.end(), std::less<>());
    host.erase(std::unique(host.begin(), host.end()), host.end());
    bytes_each = row_bytes;
    device.reserve(max64(host.size(), room) * row_bytes);
}

uint8_t *Mirror::twin(const uint8_t *row) const
{
    const int64_t place = std::lower_bound(host.begin(), host.end(), row, std::less<>()) - host.begin();
    return row ? device.data() + place * bytes_each : nullptr;
}

template <typename Copy> void Mirror::for_each_run(Copy copy) const
{
    for (size_t first = 0, end = 1; first < host.size(); first = end++) {
        while (end < host.size() && host[end] == host[end - 1] + bytes_each)
            end++;
        copy(const_cast<uint8_t *>(host[first]), device.data() + first * bytes_each,
             (end - first) * bytes_each);
    }
}

Band Transfer::upload(const Convolution &convolution, const Band &band)
{
    const int64_t height = band.area.height, source_count = height + convolution.stencils->height - 1;
    const int64_t each = source_count + height; /* entries for an input */
    uint8_t **entries = twins.resize(height + (convolution.mask.planes     ? INPUTS
                                               : convolution.weight.planes ? 2
                                                                           : 1) *
                                                  each),
            **table = twins.on_device();
    Band twin = band;
    twin.result_rows = table;
    result.assign({band.result_rows, band.result_rows + height},
                  result_row_bytes(convolution, band.area.width), height);
    std::transform(band.result_rows, band.result_rows + height, entries,
                   [&](uint8_t *row) { return result.twin(row); });

    for (int64_t n = 0, first = height; n < INPUTS; n++, first += each) {
        const InputRows &input = band.inputs[n];
        if (!input.rows)
            continue;
        std::vector<const uint8_t *> rows(input.rows, input.rows + source_count);
        if (input.origin_rows)
            rows.insert(rows.end(), input.origin_rows, input.origin_rows + height);
        /* The first band lacks the rows above the image, but the next will need room for as many. */
        inputs[n].assign(rows, input_row_bytes(convolution, (int)n, input.span),
                         min64(source_count, convolution.source_height));
        inputs[n].for_each_run(
            [&](uint8_t *host, uint8_t *device, int64_t bytes) { stream.copy(device, host, bytes); });
        std::transform(rows.begin(), rows.end(), entries + first,
                       [&](const uint8_t *row) { return inputs[n].twin(row); });
        twin.inputs[n].rows = table + first;
        twin.inputs[n].origin_rows = input.origin_rows ? table + first + source_count : nullptr;
    }
    twins.upload(stream);
    return twin;
}

void Transfer::download() const
{
    result.for_each_run(
        [&](uint8_t *host, uint8_t *device, int64_t bytes) { stream.copy(host, device, bytes); });
    stream.wait();
}
