/* The transforms between fields and spectra, with the pointwise steps fused into the first and last pass. */
#pragma once

#include "field_tiles.cuh"

/* Each works on `count` planes. Spectra are in an order of the implementation's own. */
template <typename Real> struct FieldPasses {
    using Point = Complex<Real>;
    virtual ~FieldPasses() = default;

    /* All of a step with a flat stencil. */
    virtual void filter(const FieldTiles &tiles, int count, Point *planes, const Point *spectrum) = 0;

    /* From the step's sources to `spectra`, and from `spectra` to its results. Both spoil `spare`. */
    virtual void forward(const FieldTiles &tiles, int count, Point *spectra, Point *spare) = 0;
    virtual void backward(const FieldTiles &tiles, int count, Point *spectra, Point *spare) = 0;
};

/* For a tile that fused_fits(). */
FieldPasses<float> *fused_field_passes(const Stream &stream);

/* For any tile. The arrays must have room for library_plane_group() - 1 more planes. */
template <typename Real> FieldPasses<Real> *library_field_passes(const Stream &stream, Tile tile);

inline int library_plane_group(Tile tile)
{
    return (int)clamp64(2 * MIB / tile.points(), 1, 1024);
}
