#include "card.cuh"
#include "fused.cuh"
#include "terms.cuh"

constexpr int MOST_SLOTS = 4;

/* A taller band crosses in slices of about this size. */
constexpr int64_t SLICE_BYTES = 64 * MIB;

static int count_devices()
{
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaErrorInsufficientDriver)
        fail("the NVIDIA driver is too old for CUDA %d; update it, or build with an older toolkit",
             CUDART_VERSION / 1000);
    if (status != cudaSuccess)
        fail("%s", cudaGetErrorString(status));
    return count;
}

GpuCard::GpuCard(int device, unsigned waiting) : device(device)
{
    const int count = count_devices();
    if (device >= count)
        fail("there is no device %d: the last is %d", device, count - 1);
    select();
    check(cudaSetDeviceFlags(waiting), "starting");
    size_t free, total;
    check(cudaMemGetInfo(&free, &total), "measuring memory");
    free_bytes = (int64_t)free;
    idle.reserve(MOST_SLOTS);
    fused_start(borrow_slot(1)->stream);
}

void GpuCard::select() const
{
    check(cudaSetDevice(device), "starting");
}

std::shared_ptr<StreamSlot> GpuCard::borrow_slot(int most)
{
    std::unique_lock<std::mutex> guard(lock);
    slot_returned.wait(guard, [&] { return busy < most; });
    if (idle.empty())
        idle.push_back(std::make_unique<StreamSlot>(free_bytes / (4 * MOST_SLOTS)));
    StreamSlot *slot = idle.back().release();
    idle.pop_back();
    busy++;
    guard.unlock();
    return {slot, [this](StreamSlot *returned) {
                /* After a failure, copies may still be at the caller's rows. */
                cudaStreamSynchronize(returned->stream.handle);
                const std::lock_guard<std::mutex> held(lock);
                idle.emplace_back(returned);
                busy--;
                slot_returned.notify_all();
            }};
}

static int64_t row_bytes(const Convolution &convolution, int64_t source_span, int64_t width)
{
    int64_t bytes = result_row_bytes(convolution, width);
    for (int input = 0; input < INPUTS; input++)
        bytes += input_row_bytes(convolution, input, source_span);
    return bytes;
}

/* These two are for the worst case: every term and form, in both precisions. */
static int64_t spectra_bytes(const Convolution &convolution, Tile tile)
{
    return tile.points() * convolution.stencil_count * STENCIL_FORMS * (sizeof(float2) + sizeof(double2));
}

static int64_t slot_bytes(const Convolution &convolution, Tile tile)
{
    const int64_t planes = TERM_COUNT * Transformer::batch_size(tile) * tile.points() * sizeof(double2);
    const int64_t row = row_bytes(convolution, convolution.source_width, convolution.width);
    return planes + 2 * SLICE_BYTES +
           min64(tile.height, max64(convolution.source_height, convolution.height)) * row;
}

/* Halves the tile, its height first, until one slot fits on the card. */
static Tile shrink_to_fit(const GpuCard &card, const Convolution &convolution, Tile tile)
{
    while (spectra_bytes(convolution, tile) + slot_bytes(convolution, tile) > card.free_bytes) {
        if (tile.height / 2 > convolution.stencils->height)
            tile.height /= 2;
        else if (tile.width / 2 > convolution.stencils->width)
            tile.width /= 2;
        else
            break; /* the worst case is rare: let the allocations decide */
    }
    return tile;
}

static Spectra spectra_for(const Stencil *stencils, Tile tile)
{
    return {stencils, tile, fused_fits(tile)};
}

GpuFilter::GpuFilter(GpuCard &card, const Convolution &convolution, Tile wanted)
    : card(card), spectra(spectra_for(convolution.stencils, shrink_to_fit(card, convolution, wanted)))
{
}

static int64_t slice_height(const Convolution &convolution, const Band &band, Tile tile)
{
    const int64_t step_x = tile.width - convolution.stencils->width + 1,
                  step_y = tile.height - convolution.stencils->height + 1;
    const int64_t pairs = divide_up(band.area.width, 2 * step_x) * convolution.channel_count;
    const int64_t bytes = step_y * row_bytes(convolution, band.inputs[INPUT_IMAGE].span, band.area.width) +
                          pairs * sizeof(Pair);
    return step_y * max64(1, SLICE_BYTES / bytes);
}

static Band slice_of(const Band &band, int64_t y, int64_t height)
{
    Band slice = band;
    slice.area.y += y;
    slice.area.height = min64(height, band.area.height - y);
    for (InputRows &input : slice.inputs) {
        input.rows += input.rows ? y : 0;
        input.origin_rows += input.origin_rows ? y : 0;
    }
    slice.result_rows += y;
    return slice;
}

Outcome GpuFilter::convolve(const Convolution &convolution, const Band &band)
{
    const int64_t height = slice_height(convolution, band, spectra.tile);
    const int64_t slots =
        (card.free_bytes - spectra_bytes(convolution, spectra.tile)) / slot_bytes(convolution, spectra.tile);

    card.select();
    const std::shared_ptr<StreamSlot> slot = card.borrow_slot((int)clamp64(slots, 1, MOST_SLOTS));
    Outcome outcome;
    for (int64_t y = 0; y < band.area.height; y += height) {
        slot->convolver.convolve(spectra, convolution,
                                 slot->transfer.upload(convolution, slice_of(band, y, height)), outcome);
        slot->transfer.download();
    }
    return outcome;
}
