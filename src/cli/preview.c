#include "cli/preview.h"

static bool make_for_input(Kernel *made, const Kernel *loaded, const KernelSet *kernels,
                           const ImageName *input, ReadOptions options, Error *error)
{
    if (!input || !is_existing_file(input->path))
        return FAIL_USAGE(error, "%s: depends on the image, so it can be shown only with an input file",
                          loaded->spec);
    options.workers = 1;
    if (input->hdu) {
        options.hdus = &input->hdu;
        options.hdu_count = 1;
    }
    Reader *reader = reader_open(input->path, &options, error);
    if (!reader)
        return false;
    KernelOptions how = kernel_options_for(kernels, reader->pages);
    how.warnings = NULL;
    const bool ok = kernel_for_image(made, loaded, 0, &how, error) || FAIL_IN(error, input->path);
    reader_close(reader);
    return ok;
}

bool preview_make(Preview *preview, const KernelSet *kernels, const Batch *batch, const Options *options,
                  Error *error)
{
    if (!(preview->shown = ALLOCATE(Kernel, kernels->count, error)) ||
        !(preview->made = ALLOCATE(Kernel, kernels->count, error)))
        return false;
    preview->count = kernels->count;
    const ImageName *input = batch->job_count > 0 ? batch->jobs->inputs : NULL;
    for (int n = 0; n < kernels->count; n++) {
        const Kernel *loaded = &kernels->loaded[n];
        Kernel *made = &preview->made[n];
        preview->shown[n] = *loaded;
        if (kernel_is_finished(loaded))
            continue;
        if (loaded->needs_image ? make_for_input(made, loaded, kernels, input, options->read, error)
                                : kernel_for_image(made, loaded, 0, &kernels->options, error))
            preview->shown[n] = *made;
        else if (options->plot_path || !input)
            return false;
    }
    return true;
}

void preview_free(Preview *preview)
{
    for (int n = 0; n < preview->count; n++)
        kernel_free(&preview->made[n]);
    free(preview->made);
    free(preview->shown);
    *preview = (Preview){0};
}
