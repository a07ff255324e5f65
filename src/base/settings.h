/* What the user asked for. All zero is the defaults, except for `gain`, which is 1. */
#pragma once

#include "base/boundary.h"
#include "base/sample.h"

typedef enum { ORIGIN_DEFAULT, ORIGIN_CENTER, ORIGIN_CENTER_LOW, ORIGIN_PEAK, ORIGIN_AT } OriginRule;
typedef enum { MODE_SAME, MODE_FULL, MODE_VALID } Mode;
typedef enum {
    MISSING_AUTO,
    MISSING_KEEP,
    MISSING_INTERPOLATE,
    MISSING_FILL,
    MISSING_PROPAGATE,
    MISSING_SKIP,
    MISSING_ZERO
} Missing;
typedef enum { QUANTITY_AUTO, QUANTITY_DATA, QUANTITY_SIGMA, QUANTITY_VARIANCE } Quantity;
typedef enum { COMBINE_NONE, COMBINE_SUBTRACT, COMBINE_DIVIDE } Combine;
typedef enum { DECONVOLVE_NONE, DECONVOLVE_RL, DECONVOLVE_RL_CLASSIC } Deconvolver;
typedef enum { NODATA_FROM_FILE, NODATA_NONE, NODATA_GIVEN } NodataSource;
typedef enum { ALPHA_WEIGHTED, ALPHA_KEEP, ALPHA_PLAIN } AlphaMode;
typedef enum { PRECISION_AUTO, PRECISION_SINGLE, PRECISION_DOUBLE } Precision;
typedef enum { BACKEND_AUTO, BACKEND_CPU, BACKEND_CUDA } Backend;
typedef enum { METHOD_AUTO, METHOD_FFT, METHOD_DIRECT, METHOD_SEPARABLE, METHODS } Method;

enum { AXIS_X, AXIS_Y, AXIS_Z, AXES };
enum { MAX_DEVICES = 16, MAX_THREADS = 1024, MAX_ITERATIONS = 10000 };

typedef struct {
    OriginRule rule; /* ORIGIN_DEFAULT: the origin that the kernel came with, else its centre */
    int64_t x, y, z; /* of ORIGIN_AT; within 2^40 of 0 */
    bool has_z;      /* if not, it is the middle slice */
} Origin;

typedef struct {
    bool correlate;
    Origin origin;
    Mode mode;
    bool has_boundary;
    Boundary boundary[AXES]; /* by axis */
    Rect region;             /* width 0: the whole result */
    int shard, shards;       /* horizontal band `shard` (from 1) of `shards`; 0 of 0: all of them */
} GeometrySettings;

typedef struct {
    bool has_type;
    SampleType type;
    double gain, bias;
    bool has_bias, absolute, rescale, linear;
    Missing missing;
    double missing_share; /* of MISSING_PROPAGATE */
    Quantity quantity;    /* QUANTITY_AUTO: as the source says */
    Combine combine;
    NodataSource nodata_source;
    double nodata;
    bool has_output_nodata;
    double output_nodata;
    bool has_alpha; /* the user has said what the band that is labelled alpha is */
    AlphaMode alpha;
} SampleSettings;

typedef struct {
    Precision precision;
    Backend backend;
    int devices[MAX_DEVICES], device_count; /* none: device 0 */
    Method method;
    int64_t tile_width, tile_height; /* 0: planned */
    int threads;                     /* 0: the processors allowed */
    int64_t memory_bytes;            /* 0: half the memory allowed */
} EngineSettings;

typedef struct {
    Deconvolver method;
    int iterations;
    bool has_background;
    double background;
} DeconvolutionSettings;

typedef struct {
    GeometrySettings geometry;
    DeconvolutionSettings deconvolution;
    SampleSettings samples;
    EngineSettings engine;
} Settings;
