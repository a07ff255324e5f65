#include "plan/stencil.h"

#include "base/memory.h"

#include <assert.h>
#include <math.h>

static int64_t depth_of(const StencilKey *key)
{
    return max64(key->folds[AXIS_Z].size, 1);
}

/* The stencils of a set share a tiling, so either all have a factor along z or none has. */
static bool has_z_factor(const StencilKey *key)
{
    for (int n = 0; n < key->kernel->plane_count; n++)
        if (!key->kernel->planes[n].through)
            return false;
    return key->count == key->kernel->plane_count;
}

static bool is_dense_in_depth(const StencilKey *key)
{
    return key->kernel->depth > 1 && !has_z_factor(key);
}

static int64_t grid_weights(const StencilKey *key)
{
    return key->folds[AXIS_X].size * key->folds[AXIS_Y].size * (is_dense_in_depth(key) ? depth_of(key) : 1);
}

int64_t stencils_bytes(const StencilKey *key)
{
    const int64_t width = key->folds[AXIS_X].size, height = key->folds[AXIS_Y].size;
    int64_t weights = 0;
    for (int64_t n = 0; n < key->count; n++) {
        const KernelPlane *plane = &key->kernel->planes[n % key->kernel->plane_count];
        const bool has_grid = plane->grid || n == key->kernel->plane_count || is_dense_in_depth(key);
        weights += ((has_grid ? grid_weights(key) : 0) + width + height + depth_of(key)) *
                   (plane->has_negative || key->is_squared ? 2 : 1);
    }
    return weights * (int64_t)sizeof(double);
}

/* Where the two forms are the same, one array serves as both. */
static bool allocate_forms(const Stencil *stencil, double *forms[2], int64_t count, Error *error)
{
    const bool differ = stencil->has_negative || stencil->is_squared;
    forms[STENCIL_WEIGHTS] = ALLOCATE(double, differ ? 2 * count : count, error);
    if (!forms[STENCIL_WEIGHTS])
        return false;
    forms[STENCIL_MAGNITUDES] = forms[STENCIL_WEIGHTS] + (differ ? count : 0);
    return true;
}

static void add_weight(const Stencil *stencil, double *const forms[2], int64_t place, double weight)
{
    forms[STENCIL_WEIGHTS][place] += stencil->is_squared ? weight * weight : weight;
    if (forms[STENCIL_MAGNITUDES] != forms[STENCIL_WEIGHTS])
        forms[STENCIL_MAGNITUDES][place] += fabs(weight);
}

static bool fold_factor(const Stencil *stencil, double *forms[2], const Fold *fold, const KernelPlane *plane,
                        Error *error)
{
    const double *factor = fold->kernel_axis == AXIS_X   ? plane->across
                           : fold->kernel_axis == AXIS_Y ? plane->down
                                                         : plane->through;
    if (!allocate_forms(stencil, forms, fold->size, error))
        return false;
    for (int64_t i = fold->first_weight; i <= fold->last_weight; i++)
        add_weight(stencil, forms, fold_place(fold, i), plane->has_negative ? factor[i] : fabs(factor[i]));
    return true;
}

/* The kernel's slice that starts at its row `from` goes to the stencil's that starts at row `to`. */
static void fold_slice(Stencil *stencil, const StencilKey *key, const Kernel *kernel, int plane, double share,
                       int64_t from, int64_t to)
{
    const Fold *x = &key->folds[AXIS_X], *y = &key->folds[AXIS_Y];
    const bool transposed = x->kernel_axis != AXIS_X;
    for (int64_t j = y->first_weight; j <= y->last_weight; j++) {
        const int64_t row = (to + fold_place(y, j)) * stencil->width;
        for (int64_t i = x->first_weight; i <= x->last_weight; i++)
            add_weight(stencil, stencil->grid, row + fold_place(x, i),
                       share * kernel_weight(kernel, plane, transposed ? j : i, from + (transposed ? i : j)));
    }
}

static void fold_grid(Stencil *stencil, const StencilKey *key, int plane, double share)
{
    const Kernel *kernel = key->kernel;
    const Fold *z = &key->folds[AXIS_Z];
    if (is_dense_in_depth(key)) {
        for (int64_t k = z->first_weight; k <= z->last_weight; k++)
            fold_slice(stencil, key, kernel, plane, share, k * kernel->height,
                       fold_place(z, k) * stencil->height);
        return;
    }
    KernelPlane slice = kernel->planes[plane];
    slice.through = NULL;
    const Kernel flat = {.width = kernel->width, .height = kernel->height, .depth = 1, .planes = &slice};
    fold_slice(stencil, key, &flat, 0, share, 0, 0);
}

/* Multiplies in what one factor of the stencil, if it has it, gives to these. */
static void measure_factor(Stencil *stencil, double *const forms[2], int64_t count)
{
    const double *magnitudes = forms[stencil->is_squared ? STENCIL_WEIGHTS : STENCIL_MAGNITUDES];
    if (!magnitudes)
        return;
    double total = 0, squares = 0;
    int64_t nonzero = 0;
#pragma omp simd reduction(+ : total)
    for (int64_t i = 0; i < count; i++)
        total += magnitudes[i];
    const double unit = total > DBL_MIN ? 1 / total : 0;
#pragma omp simd reduction(+ : nonzero, squares)
    for (int64_t i = 0; i < count; i++) {
        nonzero += magnitudes[i] != 0;
        squares += (magnitudes[i] * unit) * (magnitudes[i] * unit);
    }
    stencil->nonzero *= nonzero;
    stencil->peakedness *= sqrt(squares);
    stencil->sum *= stencil->is_squared ? total : 1;
}

static void measure_spread(Stencil *stencil, int64_t grid_count)
{
    stencil->nonzero = 1;
    stencil->peakedness = 1;
    stencil->sum = stencil->is_squared ? 1 : stencil->sum;
    measure_factor(stencil, stencil->grid, grid_count);
    measure_factor(stencil, stencil->through, stencil->depth);
    if (!stencil->grid[STENCIL_WEIGHTS]) {
        measure_factor(stencil, stencil->across, stencil->width);
        measure_factor(stencil, stencil->down, stencil->height);
    }
}

/* The mean of `count` planes of the kernel. */
static bool build(Stencil *stencil, const StencilKey *key, int first, int count, Error *error)
{
    const KernelPlane *planes = &key->kernel->planes[first];
    assert(planes->grid || planes->across);
    *stencil = (Stencil){.width = key->folds[AXIS_X].size,
                         .height = key->folds[AXIS_Y].size,
                         .depth = depth_of(key),
                         .is_squared = key->is_squared};
    for (int n = 0; n < count; n++) {
        stencil->sum += planes[n].sum / count;
        stencil->magnitude += planes[n].magnitude / count;
        stencil->has_negative |= planes[n].has_negative && !key->is_squared;
    }
    if (has_z_factor(key) && !fold_factor(stencil, stencil->through, &key->folds[AXIS_Z], planes, error))
        return false;
    if (count == 1 && planes->across && !is_dense_in_depth(key)) {
        stencil->misfit = planes->misfit * (key->is_squared ? 2 : 1);
        if (!fold_factor(stencil, stencil->across, &key->folds[AXIS_X], planes, error) ||
            !fold_factor(stencil, stencil->down, &key->folds[AXIS_Y], planes, error))
            return false;
    }
    if (key->is_outline) {
        stencil->nonzero = stencil->width * stencil->height;
        stencil->peakedness = 1;
        return true;
    }
    if (count != 1 || planes->grid || is_dense_in_depth(key)) {
        if (!allocate_forms(stencil, stencil->grid, grid_weights(key), error))
            return false;
        for (int n = 0; n < count; n++)
            fold_grid(stencil, key, first + n, 1.0 / count);
    }
    measure_spread(stencil, grid_weights(key));
    return true;
}

Stencil *stencils_build(const StencilKey *key, Error *error)
{
    const int planes = key->kernel->plane_count;
    Stencil *stencils = ALLOCATE(Stencil, key->count, error);
    for (int n = 0; stencils && n < key->count; n++)
        if (!build(&stencils[n], key, n < planes ? n : 0, n < planes ? 1 : planes, error)) {
            stencils_free(stencils, key->count);
            return NULL;
        }
    return stencils;
}

void stencils_free(Stencil *stencils, int64_t count)
{
    for (int64_t n = 0; stencils && n < count; n++) {
        free(stencils[n].grid[STENCIL_WEIGHTS]);
        free(stencils[n].across[STENCIL_WEIGHTS]);
        free(stencils[n].down[STENCIL_WEIGHTS]);
        free(stencils[n].through[STENCIL_WEIGHTS]);
    }
    free(stencils);
}
