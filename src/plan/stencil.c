#include "plan/stencil.h"

#include "base/memory.h"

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

static bool merges_weights(const Fold *fold)
{
    const int64_t span = fold->last_weight - fold->first_weight;
    return fold->period ||
           llabs(fold_place(fold, fold->last_weight) - fold_place(fold, fold->first_weight)) < span;
}

/* Which arrays stencil n of the set has. The one after the kernel's planes is their mean. */
typedef struct {
    bool factors, products, grids[2];
    bool has_negative;
} Layout;

static Layout layout_of(const StencilKey *key, int n)
{
    const Fold *x = &key->folds[AXIS_X], *y = &key->folds[AXIS_Y];
    const bool is_mean = n == key->kernel->plane_count, is_flat = !is_mean && !is_dense_in_depth(key);
    const KernelPlane *plane = &key->kernel->planes[is_mean ? 0 : n];
    Layout layout = {.factors = is_flat && plane->across};
    for (int m = 0; m < (is_mean ? n : 1); m++)
        layout.has_negative |= plane[m].has_negative && !key->is_squared;
    layout.products = is_flat && has_two_products(plane) && layout.has_negative && x->size > 1 && y->size > 1;
    layout.grids[STENCIL_WEIGHTS] = !layout.products && (!layout.factors || plane->grid);
    /* Weights that share a place add their magnitudes, which the products cannot tell. */
    layout.grids[STENCIL_MAGNITUDES] =
        layout.products ? merges_weights(x) || merges_weights(y)
                        : layout.grids[STENCIL_WEIGHTS] && (layout.has_negative || key->is_squared);
    return layout;
}

int64_t stencils_bytes(const StencilKey *key)
{
    int64_t weights = 0;
    for (int n = 0; n < key->count; n++) {
        const Layout layout = layout_of(key, n);
        weights += (layout.grids[STENCIL_WEIGHTS] + layout.grids[STENCIL_MAGNITUDES]) * grid_weights(key) +
                   2 * (key->folds[AXIS_X].size + key->folds[AXIS_Y].size + depth_of(key));
    }
    return weights * (int64_t)sizeof(double);
}

/* Where the two forms are the same, one array serves as both. */
static bool allocate_forms(double *forms[2], bool has_weights, bool has_magnitudes, int64_t count,
                           Error *error)
{
    double *first = allocate_dense((has_weights + has_magnitudes) * count, sizeof(double), error);
    forms[STENCIL_WEIGHTS] = has_weights ? first : NULL;
    forms[STENCIL_MAGNITUDES] = first && has_weights && has_magnitudes ? first + count : first;
    return first;
}

/* A row or a column of a stencil, and how weights are turned into its numbers. */
typedef struct {
    double *numbers;
    int64_t stride;
    const Fold *fold;
    enum { AS_THEY_ARE, AS_MAGNITUDES, AS_SQUARES } how;
    double share;
} Line;

enum { WEIGHTS_AT_ONCE = 512 };

/* Adds at most WEIGHTS_AT_ONCE weights, of which the first has the index `first` in the kernel. */
VECTORISED static void fold_weights(Line line, const double *weights, int64_t first, int64_t count)
{
    const Fold *fold = line.fold;
    double values[WEIGHTS_AT_ONCE]; /* in the order of their places */
    for (int64_t n = 0; n < count; n++) {
        const double weight = line.share * (fold->step > 0 ? weights[n] : weights[count - 1 - n]);
        values[n] = line.how == AS_SQUARES      ? weight * weight
                    : line.how == AS_MAGNITUDES ? fabs(weight)
                                                : weight;
    }
    const int64_t lowest = fold->shift + (fold->step > 0 ? first : 1 - first - count);
    /* NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): it cannot see that start + length <= count */
    for (int64_t start = 0, length; start < count; start += length) {
        const int64_t unfolded = lowest + start,
                      place = fold_place(fold, fold->step * (unfolded - fold->shift));
        double *to = line.numbers + place * line.stride, sum = 0;
        if (fold->period || place == unfolded) {
            length = min64(count - start, fold->size - place);
            for (int64_t n = 0; n < length; n++)
                to[n * line.stride] += values[start + n];
            continue;
        }
        length = unfolded < 0 ? min64(count - start, -unfolded) : count - start;
#pragma omp simd reduction(+ : sum)
        for (int64_t n = 0; n < length; n++)
            sum += values[start + n];
        *to += sum;
    }
    /* NOLINTEND(clang-analyzer-core.uninitialized.Assign) */
}

static void fold_factor(Line line, const double *factor)
{
    for (int64_t i = line.fold->first_weight; i <= line.fold->last_weight; i += WEIGHTS_AT_ONCE)
        fold_weights(line, factor + i, i, min64(line.fold->last_weight + 1 - i, WEIGHTS_AT_ONCE));
}

static bool add_factor(const Stencil *stencil, double *forms[2], const Fold *fold, const KernelPlane *plane,
                       Error *error)
{
    const double *factor = fold->kernel_axis == AXIS_X   ? plane->across
                           : fold->kernel_axis == AXIS_Y ? plane->down
                                                         : plane->through;
    const bool differ = stencil->has_negative || stencil->is_squared;
    if (!allocate_forms(forms, true, differ, fold->size, error))
        return false;
    fold_factor((Line){forms[STENCIL_MAGNITUDES], 1, fold, AS_MAGNITUDES, 1}, factor);
    if (differ)
        fold_factor(
            (Line){forms[STENCIL_WEIGHTS], 1, fold, stencil->is_squared ? AS_SQUARES : AS_THEY_ARE, 1},
            factor);
    return true;
}

static bool add_products(Stencil *stencil, const StencilKey *key, const KernelPlane *plane, Error *error)
{
    double *next = ALLOCATE(double, 2 * (stencil->width + stencil->height), error);
    for (int n = 0; next && n < 2; n++)
        for (int axis = AXIS_X; axis <= AXIS_Y; axis++) {
            const Fold *fold = &key->folds[axis];
            stencil->products[n][axis] = next;
            fold_factor((Line){next, 1, fold, AS_THEY_ARE, 1}, plane->products[n][fold->kernel_axis]);
            next += fold->size;
        }
    return next;
}

/* The kernel's slice that starts at its row `from` goes to the stencil's that starts at row `to`. */
static void fold_slice(Stencil *stencil, const StencilKey *key, const Kernel *kernel, int plane, double share,
                       int64_t from, int64_t to)
{
    const bool transposed = key->folds[AXIS_X].kernel_axis != AXIS_X;
    const Fold *along = &key->folds[transposed], *rows = &key->folds[!transposed];
    const int64_t stride = transposed ? stencil->width : 1;
    double *const *grid = stencil->grid, weights[WEIGHTS_AT_ONCE];
    for (int64_t j = rows->first_weight; j <= rows->last_weight; j++) {
        const int64_t start = to * stencil->width + fold_place(rows, j) * (transposed ? 1 : stencil->width);
        for (int64_t i = along->first_weight; i <= along->last_weight; i += WEIGHTS_AT_ONCE) {
            const int64_t count = min64(along->last_weight + 1 - i, WEIGHTS_AT_ONCE);
            kernel_get_weights(weights, kernel, plane, i, from + j, count);
            fold_weights((Line){grid[STENCIL_MAGNITUDES] + start, stride, along, AS_MAGNITUDES, share},
                         weights, i, count);
            if (grid[STENCIL_WEIGHTS] && grid[STENCIL_WEIGHTS] != grid[STENCIL_MAGNITUDES])
                fold_weights((Line){grid[STENCIL_WEIGHTS] + start, stride, along,
                                    stencil->is_squared ? AS_SQUARES : AS_THEY_ARE, share},
                             weights, i, count);
        }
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

static double dot(const double *one, const double *other, int64_t count, double unit)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += (one[i] * unit) * (other[i] * unit);
    return sum;
}

static void measure_products(Stencil *stencil)
{
    double *(*products)[2] = stencil->products, squares = 0;
    for (int m = 0; m < 2; m++)
        for (int n = 0; n < 2; n++)
            squares += dot(products[m][AXIS_X], products[n][AXIS_X], stencil->width, 1) *
                       dot(products[m][AXIS_Y], products[n][AXIS_Y], stencil->height, 1 / stencil->magnitude);
    stencil->nonzero = stencil->width * stencil->height;
    stencil->peakedness = sqrt(squares);
}

static void measure_spread(Stencil *stencil, int64_t grid_count)
{
    stencil->nonzero = 1;
    stencil->peakedness = 1;
    stencil->sum = stencil->is_squared ? 1 : stencil->sum;
    measure_factor(stencil, stencil->grid, grid_count);
    measure_factor(stencil, stencil->through, stencil->depth);
    if (stencil->grid[STENCIL_MAGNITUDES])
        return;
    measure_factor(stencil, stencil->across, stencil->width);
    measure_factor(stencil, stencil->down, stencil->height);
    if (stencil_has_two_products(stencil))
        measure_products(stencil);
}

static bool build(Stencil *stencil, const StencilKey *key, int index, Error *error)
{
    const bool is_mean = index == key->kernel->plane_count;
    const int first = is_mean ? 0 : index, count = is_mean ? index : 1;
    const KernelPlane *planes = &key->kernel->planes[first];
    const Layout layout = layout_of(key, index);
    *stencil = (Stencil){.width = key->folds[AXIS_X].size,
                         .height = key->folds[AXIS_Y].size,
                         .depth = depth_of(key),
                         .misfit = layout.factors ? planes->misfit * (key->is_squared ? 2 : 1) : 0,
                         .has_negative = layout.has_negative,
                         .is_squared = key->is_squared};
    for (int n = 0; n < count; n++) {
        stencil->sum += planes[n].sum / count;
        stencil->magnitude += planes[n].magnitude / count;
    }
    if ((has_z_factor(key) && !add_factor(stencil, stencil->through, &key->folds[AXIS_Z], planes, error)) ||
        (layout.products && !add_products(stencil, key, planes, error)))
        return false;
    if (layout.factors && (!add_factor(stencil, stencil->across, &key->folds[AXIS_X], planes, error) ||
                           !add_factor(stencil, stencil->down, &key->folds[AXIS_Y], planes, error)))
        return false;
    if (key->is_outline) {
        stencil->nonzero = stencil->width * stencil->height;
        stencil->peakedness = 1;
        return true;
    }
    if (layout.grids[STENCIL_WEIGHTS] || layout.grids[STENCIL_MAGNITUDES]) {
        if (!allocate_forms(stencil->grid, layout.grids[STENCIL_WEIGHTS], layout.grids[STENCIL_MAGNITUDES],
                            grid_weights(key), error))
            return false;
        for (int n = 0; n < count; n++)
            fold_grid(stencil, key, first + n, 1.0 / count);
    }
    measure_spread(stencil, grid_weights(key));
    return true;
}

Stencil *stencils_build(const StencilKey *key, Error *error)
{
    Stencil *stencils = ALLOCATE(Stencil, key->count, error);
    for (int n = 0; stencils && n < key->count; n++)
        if (!build(&stencils[n], key, n, error)) {
            stencils_free(stencils, key->count);
            return NULL;
        }
    return stencils;
}

void stencils_free(Stencil *stencils, int64_t count)
{
    for (int64_t n = 0; stencils && n < count; n++) {
        free(stencils[n].grid[stencils[n].grid[STENCIL_WEIGHTS] ? STENCIL_WEIGHTS : STENCIL_MAGNITUDES]);
        free(stencils[n].products[0][AXIS_X]);
        free(stencils[n].across[STENCIL_WEIGHTS]);
        free(stencils[n].down[STENCIL_WEIGHTS]);
        free(stencils[n].through[STENCIL_WEIGHTS]);
    }
    free(stencils);
}
