/* The CUDA runtime with every call checked. A failure is thrown as an Error, which module.cu catches. */
#pragma once

#include <cuda_runtime.h>
#include <math.h>
#include <stdlib.h>
#include <utility>

extern "C" {
#include "base/error.h"
#include "base/size.h"
}

template <typename... Values> [[noreturn]] void fail(const char *format, Values... values)
{
    Error error;
    error_set(&error, format, values...);
    throw error;
}

inline void check(cudaError_t status, const char *action)
{
    if (status != cudaSuccess)
        fail("%s while %s", cudaGetErrorString(status), action);
}

struct Uncopyable {
    Uncopyable() = default;
    Uncopyable(const Uncopyable &) = delete;
    Uncopyable &operator=(const Uncopyable &) = delete;
};

enum class Place { DEVICE, PINNED };

/* Memory that only ever grows, so that nothing is allocated once it has met the largest band. */
template <typename Item, Place place = Place::DEVICE> class Array : Uncopyable
{
  public:
    ~Array()
    {
        release();
    }

    /* The contents are lost if it has to grow. */
    Item *reserve(int64_t count)
    {
        if (count <= capacity)
            return items;
        release();
        const size_t bytes = size_product(count, sizeof(Item));
        if (place == Place::DEVICE)
            check(cudaMalloc(&items, bytes), "allocating");
        else
            check(cudaMallocHost(&items, bytes), "page-locking");
        capacity = count;
        return items;
    }

    Item *data() const
    {
        return items;
    }

    void swap(Array &other)
    {
        std::swap(items, other.items);
        std::swap(capacity, other.capacity);
    }

  private:
    void release()
    {
        if (items)
            place == Place::DEVICE ? cudaFree(items) : cudaFreeHost(items);
        items = nullptr;
        capacity = 0;
    }

    Item *items = nullptr;
    int64_t capacity = 0;
};

struct Launch {
    dim3 blocks, threads;
    int shared_bytes = 0;
};

class Stream : Uncopyable
{
  public:
    Stream()
    {
        check(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking), "creating a stream");
    }

    ~Stream()
    {
        cudaStreamDestroy(handle);
    }

    template <typename... Parameters, typename... Arguments>
    void launch(void (*kernel)(Parameters...), Launch shape, const Arguments &...arguments) const
    {
        const cudaLaunchConfig_t config = {
            shape.blocks, shape.threads, (size_t)shape.shared_bytes, handle, {}, 0};
        check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
    }

    void copy(void *to, const void *from, int64_t bytes) const
    {
        check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, handle), "copying");
    }

    void wait() const
    {
        check(cudaStreamSynchronize(handle), "working");
    }

    cudaStream_t handle = nullptr;
};

constexpr int BLOCK_THREADS = 256;

/* For kernels that give each item a thread, which finds it at item_index(). */
inline Launch thread_per_item(int64_t count)
{
    return {dim3(divide_up(count, BLOCK_THREADS)), dim3(BLOCK_THREADS)};
}

__device__ inline int64_t item_index()
{
    return (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

template <typename Word> __global__ void copy_words(Word *to, const Word *from, int64_t count)
{
    if (item_index() < count)
        to[item_index()] = from[item_index()];
}

/* A short table with a copy on each side. A kernel moves it: on the copy engines it would wait behind the
 * pixels of other streams. */
template <typename Item> class Table
{
  public:
    /* The host's copy, to be filled. No transfer of the table may be under way. */
    Item *resize(int64_t new_count)
    {
        count = new_count;
        device.reserve(round_up(count, 1024));
        return host.reserve(round_up(count, 1024));
    }

    Item *on_device() const
    {
        return device.data();
    }

    Item *upload(const Stream &stream)
    {
        move(device.data(), host.data(), stream);
        return device.data();
    }

    const Item *download(const Stream &stream)
    {
        move(host.data(), device.data(), stream);
        stream.wait();
        return host.data();
    }

  private:
    void move(Item *to, const Item *from, const Stream &stream)
    {
        static_assert(sizeof(Item) % sizeof(uint64_t) == 0);
        const int64_t words = count * (sizeof(Item) / sizeof(uint64_t));
        stream.launch(copy_words<uint64_t>, thread_per_item(words), (uint64_t *)to, (const uint64_t *)from,
                      words);
    }

    Array<Item> device;
    Array<Item, Place::PINNED> host;
    int64_t count = 0;
};
