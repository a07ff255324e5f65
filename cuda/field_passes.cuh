/* The transforms between fields and spectra, with the pointwise steps fused into the first and last pass. */
#pragma once

#include "field_tiles.cuh"

/* results[z] = sum over t of the stencil's slice t times sources[z + t - first_source], for each point of the
 * spectra of each pair's slices. The other sources are 0. */
template <typename Real> struct DepthSum {
    const Complex<Real> *sources, *stencil;
    Complex<Real> *results;
    int points, pairs, taps;
    int first_source, source_count, result_count;
};

/* Each works on `count` planes. Spectra are in an order of the implementation's own. */
template <typename Real> struct FieldPasses {
    using Point = Complex<Real>;
    virtual ~FieldPasses() = default;

    /* All of a step with a flat stencil. */
    virtual void filter(const FieldTiles &tiles, int count, Point *planes, const Point *spectrum) = 0;

    /* From the step's sources to `spectra`, and from `spectra` to its results. Both spoil `spare`. */
    virtual void forward(const FieldTiles &tiles, int count, Point *spectra, Point *spare) = 0;
    virtual void backward(const FieldTiles &tiles, int count, Point *spectra, Point *spare) = 0;

    /* From the spectra of a stencil's slices to `stencil_planes` planes of what the others multiply by. */
    virtual void finish_stencil(Point *stencil, const Point *spectra, int taps) = 0;
    virtual void sum_along_z(const DepthSum<Real> &sum) = 0;

    int stencil_planes;
    int most_slices = INT_MAX; /* of a sum's results and margin together */
};

/* For a tile that fused_fits(). `length` is that of its transforms along z, or 1 for a flat stencil. */
FieldPasses<float> *fused_field_passes(const Stream &stream, Tile tile, int length);

/* For any tile. The arrays must have room for library_plane_group() - 1 more planes. */
template <typename Real> FieldPasses<Real> *library_field_passes(const Stream &stream, Tile tile, int taps);

inline int library_plane_group(Tile tile)
{
    return (int)clamp64(2 * MIB / tile.points(), 1, 1024);
}
