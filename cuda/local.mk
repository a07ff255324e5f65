cuda_engine = cuda/card.cu cuda/convolver.cu cuda/field_passes.cu cuda/fields.cu \
    cuda/transfer.cu cuda/fused.cu cuda/library_fft.cu cuda/terms.cu \
    cuda/transformer.cu
cuda_headers = cuda/batch.cuh cuda/field_tiles.cuh \
    cuda/line_fft.cuh cuda/passes.cuh cuda/plain.cuh cuda/runtime.cuh $(cuda_engine:.cu=.cuh)
EXTRA_DIST += cuda/module.cu $(cuda_engine) $(cuda_headers)

if HAVE_CUDA
# Automake has no primary for a module made without libtool; scripts are built and installed alike.
moduledir = $(pkglibdir)
module_SCRIPTS = fftconv-cuda.so

cuda_objects = $(cuda_engine:.cu=.o) cuda/error.o
cuda_silently = $(if $(AM_V_GEN),@echo "  NVCC     $@";)
cuda_compile = $(cuda_silently) $(MKDIR_P) $(@D) && $(NVCC) -O3 -include config.h -I$(srcdir)/src -I$(srcdir)/cuda \
    -Xcompiler -fPIC,-fvisibility=hidden,-Wall,-Wextra $(if $(WERROR),-Werror all-warnings) $(CUDA_GENCODE) \
    -MMD -MP -MF $(@:.o=.d) $(NVCCFLAGS) -c $< -o $@
# The runtime is linked statically. The run path is where cuFFT is looked for, after LD_LIBRARY_PATH.
cuda_link = $(cuda_silently) $(NVCC) $(CUDA_GENCODE) $(NVCCFLAGS) -L$(CUDA_LIBDIR) \
    -Xlinker -z,defs,--enable-new-dtags,-rpath,$(CUDA_LIBDIR) $^ -o $@

%.o: %.cu
	$(cuda_compile) -std=c++17

cuda/error.o: src/base/error.c
	$(cuda_compile)

fftconv-cuda.so: cuda/module.o $(cuda_objects)
	$(cuda_link) -shared

bench/gpu_engine: bench/gpu_engine.o $(cuda_objects)
	$(cuda_link)

-include cuda/*.d bench/gpu_engine.d
CLEANFILES += fftconv-cuda.so cuda/*.o cuda/*.d bench/gpu_engine bench/gpu_engine.o bench/gpu_engine.d
endif
