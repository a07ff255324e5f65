#include "transfer.cuh"

#include <algorithm>
#include <functional>

int64_t source_row_bytes(const Convolution &convolution, int64_t span)
{
    return span * (convolution.channel_count + convolution.source_marking.has_mask) *
           sample_bytes(convolution.source_type);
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
    std::vector<const uint8_t *> inputs(band.inputs[INPUT_IMAGE].rows,
                                        band.inputs[INPUT_IMAGE].rows + source_count);
    if (band.inputs[INPUT_IMAGE].origin_rows)
        inputs.insert(inputs.end(), band.inputs[INPUT_IMAGE].origin_rows,
                      band.inputs[INPUT_IMAGE].origin_rows + height);
    const std::vector<const uint8_t *> outputs(band.result_rows, band.result_rows + height);

    /* The first band lacks the rows above the image, but the next will need room for as many. */
    source.assign(inputs, source_row_bytes(convolution, band.inputs[INPUT_IMAGE].span),
                  min64(source_count, convolution.source_height));
    source.for_each_run(
        [&](uint8_t *host, uint8_t *device, int64_t bytes) { stream.copy(device, host, bytes); });
    result.assign(outputs, result_row_bytes(convolution, band.area.width), height);

    uint8_t **entry = twins.resize(inputs.size() + outputs.size());
    for (const uint8_t *row : inputs)
        *entry++ = source.twin(row);
    for (const uint8_t *row : outputs)
        *entry++ = result.twin(row);
    uint8_t **table = twins.upload(stream);
    return {band.area,
            {{band.inputs[INPUT_IMAGE].x, band.inputs[INPUT_IMAGE].span, table,
              band.inputs[INPUT_IMAGE].origin_rows ? table + source_count : nullptr}},
            table + inputs.size()};
}

void Transfer::download() const
{
    result.for_each_run(
        [&](uint8_t *host, uint8_t *device, int64_t bytes) { stream.copy(host, device, bytes); });
    stream.wait();
}
