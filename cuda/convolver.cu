#include "convolver.cuh"
#include "fused.cuh"
#include "terms.cuh"

#include <algorithm>

using Pairs = std::vector<Pair>;

/* The most that a grid can have along y. */
constexpr int64_t MOST_PAIRS = 65535;

static __global__ void map_columns(const Batch batch, int *columns, int64_t count)
{
    if (item_index() >= count)
        return;
    const Convolution &convolution = batch.convolution;
    const int64_t last = batch.band.area.width + batch.stencil.width - 2;
    const int64_t position = convolution.left + batch.band.area.x + min64(item_index(), last);
    columns[item_index()] =
        (int)boundary_index(convolution.boundary[AXIS_X].rule, position, convolution.source_width);
}

/* The channels of one stencil on their way through the rounds. Each round takes pairs and leaves those that
 * it could not finish. */
struct Convolver::Rounds {
    Convolver &owner;
    Spectra &spectra;
    const Convolution &convolution;
    const int stencil_index;
    const Batch whole; /* with no pairs yet */
    Outcome &outcome;

    const Stream &stream = owner.stream;
    const Stencil &stencil = whole.stencil;
    const RoundOff round_off = whole.round_off;

    void run()
    {
        Pairs pairs, others, copied;
        for (int c = 0; c < convolution.channel_count; c++) {
            const Channel &channel = convolution.channels[c];
            const bool plain = spectra.fused && fused_takes_plainly(convolution, channel);
            if (channel.stencil == stencil_index)
                add_pairs(plain ? pairs : role_is_copied(channel.role) ? copied : others, c);
        }
        if (!copied.empty())
            in_batches(copied, Transformer::batch_size(whole.tile),
                       [&](const Batch &batch) { finish_pairs(stream, batch, Terms<double>{}); });
        for (const Pair &pair : copied)
            tally_add(&outcome.tally, &pair.tally);
        try_plain(pairs);
        pairs.insert(pairs.end(), others.begin(), others.end());
        survey(pairs);
        try_terms<float>(pairs);
        try_terms<double>(pairs);
        for (const Pair &pair : pairs)
            leave(pair);
    }

  private:
    void add_pairs(Pairs &pairs, int channel) const
    {
        const int64_t across = divide_up(whole.band.area.width, whole.step_x());
        const int64_t count = across * divide_up(whole.band.area.height, whole.step_y());
        for (int64_t first = 0; first < count; first += 2) {
            Pair pair = {};
            pair.channel = channel;
            pair.tile_count = (int)min64(count - first, 2);
            for (int part = 0; part < 2; part++) {
                const int64_t tile = min64(first + part, count - 1);
                pair.x[part] = (int)(tile % across) * whole.step_x();
                pair.y[part] = (int)(tile / across) * whole.step_y();
            }
            pair.survey = empty_survey();
            pairs.push_back(pair);
        }
    }

    /* Calls `work` for batches of at most `most` pairs, and brings back what the device noted in them. */
    template <typename Work> void in_batches(Pairs &pairs, int64_t most, Work work)
    {
        for (Pair &pair : pairs) {
            pair.least_sum = INFINITY;
            pair.is_declined = false;
            pair.tally = {};
        }
        const int64_t count = pairs.size();
        std::copy(pairs.begin(), pairs.end(), owner.pairs.resize(count));
        Pair *on_device = owner.pairs.upload(stream);
        for (int64_t first = 0; first < count; first += most) {
            Batch batch = whole;
            batch.pairs = on_device + first;
            batch.pair_count = (int)min64(most, count - first);
            work(batch);
        }
        std::copy_n(owner.pairs.download(stream), count, pairs.begin());
    }

    /* Removes and returns the pairs for which `holds` is true. */
    template <typename Test> static Pairs take(Pairs &pairs, Test holds)
    {
        Pairs taken, left;
        taken.reserve(pairs.size());
        for (const Pair &pair : pairs)
            (holds(pair) ? taken : left).push_back(pair);
        pairs.swap(left);
        return taken;
    }

    void accept(const Pairs &pairs, bool in_double) const
    {
        for (const Pair &pair : pairs) {
            tally_add(&outcome.tally, &pair.tally);
            outcome.tally.tiles += pair.tile_count;
            outcome.tally.double_tiles += in_double ? pair.tile_count : 0;
        }
    }

    void leave(const Pair &pair) const
    {
        const Rect &area = whole.band.area;
        for (int part = 0; part < pair.tile_count; part++) {
            const Rect tile = {area.x + pair.x[part], area.y + pair.y[part], whole.result_columns(pair, part),
                               whole.result_rows(pair, part)};
            outcome.leftovers.push_back({pair.channel, tile});
        }
    }

    template <typename Real> Limits limits_on(const Pair &pair) const
    {
        const auto rung = std::is_same_v<Real, float> ? limits_in_single : limits_in_double;
        return rung(&convolution, &convolution.channels[pair.channel], &stencil, &pair.survey, round_off);
    }

    void try_plain(Pairs &pairs)
    {
        if (pairs.empty())
            return;
        const int64_t room = min64(owner.spare_bytes, 1024 * MIB) / (whole.tile.points() * sizeof(float2));
        const int64_t size = clamp64(room, 1, min64(pairs.size(), MOST_PAIRS));
        const float2 *spectrum = owner.transformer.spectrum<float>(spectra, stencil_index, STENCIL_WEIGHTS);
        float2 *planes = owner.transformer.planes<float>(whole.tile, size);
        in_batches(pairs, size,
                   [&](const Batch &batch) { fused_convolve_plain(stream, batch, planes, spectrum); });
        const auto is_done = [&](const Pair &pair) {
            const Limits limits = limits_on<float>(pair);
            return !is_hole(pair.survey.largest) && !pair.is_declined && limits.is_possible &&
                   pair.least_sum >= limits.least_sum;
        };
        accept(take(pairs, is_done), false);
    }

    void survey(Pairs &pairs)
    {
        for (Pair &pair : pairs)
            pair.survey = empty_survey();
        if (!pairs.empty())
            in_batches(pairs, MOST_PAIRS, [&](const Batch &batch) { survey_pairs(stream, batch); });
    }

    template <typename Real> void try_terms(Pairs &pairs)
    {
        for (Pair &pair : pairs)
            pair.limits = limits_on<Real>(pair);
        Pairs hopeful = take(pairs, [](const Pair &pair) { return pair.limits.is_possible; });
        convolve_terms<Real>(hopeful);
        accept(take(hopeful, [](const Pair &pair) { return !pair.is_declined; }),
               std::is_same_v<Real, double>);
        pairs.insert(pairs.end(), hopeful.begin(), hopeful.end());
    }

    bool wants_term(const Pair &pair, Term term) const
    {
        if (term == TERM_SCALE)
            return pair.limits.least_sum > 0 && (stencil.has_negative || pair.survey.has_negative);
        return needs_term(term, &convolution.channels[pair.channel], &stencil, &pair.survey);
    }

    /* Every pair gets the terms that any of them needs. */
    template <typename Real> void convolve_terms(Pairs &pairs)
    {
        if (pairs.empty())
            return;
        std::vector<std::pair<int, const Complex<Real> *>> needed; /* terms and their spectra */
        for (int term = 0; term < TERM_COUNT; term++) {
            const auto pair = std::find_if(pairs.begin(), pairs.end(),
                                           [&](const Pair &pair) { return wants_term(pair, (Term)term); });
            if (pair == pairs.end())
                continue;
            const StencilForm form = term_form((Term)term, &convolution.channels[pair->channel], &stencil);
            needed.emplace_back(term, owner.transformer.spectrum<Real>(spectra, stencil_index, form));
        }

        const int size = Transformer::batch_size(whole.tile);
        Complex<Real> *planes = owner.transformer.planes<Real>(whole.tile, needed.size() * size);
        Terms<Real> terms = {};
        for (size_t n = 0; n < needed.size(); n++)
            terms.planes[needed[n].first] = planes + n * size * whole.tile.points();

        in_batches(pairs, size, [&](const Batch &batch) {
            fill_terms(stream, batch, terms);
            for (const auto &[term, spectrum] : needed)
                owner.transformer.convolve<Real>(spectra, batch, terms.planes[term], spectrum);
            finish_pairs(stream, batch, terms);
        });
    }
};

/* Unlike the CPU, the GPU transforms along both axes whatever the stencil's shape. */
static RoundOff round_off_of(Stencil stencil, Tile tile)
{
    stencil.width = stencil.height = 2;
    return fft_round_off_for_tile(&stencil, tile.width, tile.height);
}

void Convolver::convolve(Spectra &spectra, const Convolution &convolution, const Band &band, Outcome &outcome)
{
    std::copy_n(convolution.channels, convolution.channel_count, channels.resize(convolution.channel_count));
    const int64_t column_count = band.area.width + spectra.tile.width;
    Batch batch = {};
    batch.convolution = convolution;
    batch.stencil = *spectra.stencils;
    batch.surveys_origin = origin_is_in_stencil(&convolution);
    batch.band = band;
    batch.columns = columns.reserve(column_count);
    batch.tile = spectra.tile;
    batch.convolution.channels = channels.upload(stream);
    stream.launch(map_columns, thread_per_item(column_count), batch, columns.data(), column_count);

    for (int stencil = 0; stencil < convolution.stencil_count; stencil++) {
        batch.stencil = spectra.stencils[stencil];
        batch.round_off = round_off_of(batch.stencil, spectra.tile);
        Rounds{*this, spectra, convolution, stencil, batch, outcome}.run();
    }
}
