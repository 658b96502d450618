#include "shmem/memory.h"

#include <sys/mman.h>

#include "shmem/calls.h"

namespace comm_ops::sim::shmem {
namespace {

// Whole pages of zeros take no memory. The chunks of Holders are a multiple of every page size.
void fill_sparsely(uint8_t* data, int value, size_t bytes) {
  const auto begin = reinterpret_cast<uintptr_t>(data);
  const uintptr_t first = round_up(begin, Holders::kChunkBytes);
  const uintptr_t last = (begin + bytes) / Holders::kChunkBytes * Holders::kChunkBytes;
  if (static_cast<uint8_t>(value) != 0 || first >= last) {
    std::memset(data, value, bytes);
    return;
  }
  std::memset(data, 0, first - begin);
  madvise(data + (first - begin), last - first, MADV_DONTNEED);
  std::memset(data + (last - begin), 0, begin + bytes - last);
}

void fill_on_core(const Call& call, void* data, int value, size_t bytes) {
  if (announce_access(call, Pipe::kMte3, AccessKind::kWrite, {data, bytes}))
    fill_sparsely(static_cast<uint8_t*>(data), value, bytes);
  running_core->drain();
}

class Watcher : public WatchedMemory {
 public:
  explicit Watcher(std::shared_ptr<SymmetricHeap> heap) : heap_(std::move(heap)) {}

  bool holds(const void* address) const override { return heap_->owner_of(address) >= 0; }

  void copy(void* destination, const void* source, size_t bytes) override {
    const Call call = {"aclrtMemcpy", Site("", 0)};
    check(destination, bytes, "dst");
    check(source, bytes, "src");
    run_now(*heap_, call, [&] {
      if (holds(source)) announce_access(call, Pipe::kMte3, AccessKind::kRead, {source, bytes});
      running_core->drain();
      if (holds(destination))
        announce_access(call, Pipe::kMte3, AccessKind::kWrite, {destination, bytes});
      std::memmove(destination, source, bytes);
    });
  }

  void fill(void* destination, int value, size_t bytes) override {
    const Call call = {"aclrtMemset", Site("", 0)};
    check(destination, bytes, "devPtr");
    run_now(*heap_, call, [&] { fill_on_core(call, destination, value, bytes); });
  }

 private:
  void check(const void* address, size_t bytes, const char* argument) const {
    if (!holds(address)) return;
    const size_t room = heap_->room_at(address);
    if (bytes <= room) return;
    throw Error(ACL_ERROR_RT_PARAM_INVALID,
                room == 0 ? format("%s points at symmetric memory that is not allocated", argument)
                          : format("%zu bytes at %s overrun its symmetric block by %zu", bytes,
                                   argument, bytes - room));
  }

  const std::shared_ptr<SymmetricHeap> heap_;
};

void require_device_side(aclshmem_mem_type_t side) {
  if (side == DEVICE_SIDE) return;
  throw Error(ACLSHMEM_NOT_SUPPORTED, "the simulator has no HOST_SIDE heap; use DEVICE_SIDE");
}

// A rank that cannot have its block still comes to say so, so that no other waits for it.
void* allocate(const Call& call, size_t bytes, size_t alignment, bool zeroes,
               aclshmem_mem_type_t side = DEVICE_SIDE) {
  uint8_t* result = nullptr;
  host_call(call, [&] {
    require_device_side(side);
    const std::shared_ptr<SymmetricHeap> heap = require_heap();
    wait_for_queued_work(heap->device);
    const bool is_valid = bytes != 0 && alignment != 0 && (alignment & (alignment - 1)) == 0;
    uint8_t* block = is_valid ? heap->allocate(bytes, alignment, call.site) : nullptr;
    const std::string action =
        format("allocates %zu bytes", bytes) +
        (block ? format(" at offset %td", block - heap->base(heap->rank())) : " in vain");
    std::string difference;
    try {
      run_after_streams(*heap, call, [&] {
        if (block && zeroes) fill_on_core(call, block, 0, bytes);
        difference = agree_with_peers(call, action);
      });
      if (!difference.empty()) {
        throw Error(
            ACLSHMEM_INVALID_PARAM,
            "all ranks must allocate and free the same sizes in the same order: " + difference);
      }
    } catch (const Error&) {
      if (block) heap->release(block, call.site);
      throw;
    }
    result = block;
    if (block || bytes == 0) return;
    if (!is_valid) {
      throw Error(ACLSHMEM_INVALID_PARAM,
                  format("the alignment is %zu, which is no power of 2", alignment));
    }
    throw Error(ACLSHMEM_MALLOC_FAILED,
                format("the heap has no room for %zu bytes, with %zu of its %zu free; raise "
                       "local_mem_size",
                       bytes, heap->free_bytes(), heap->capacity));
  });
  return result;
}

// The most that there can be if it overflows, which no heap has.
size_t product(size_t count, size_t size) {
  size_t bytes;
  return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

// As in the real library, it waits for no other rank.
void release(const Call& call, void* pointer, aclshmem_mem_type_t side = DEVICE_SIDE) {
  if (pointer == nullptr) return;
  host_call(call, [&] {
    require_device_side(side);
    const std::shared_ptr<SymmetricHeap> heap = require_heap();
    wait_for_queued_work(heap->device);
    if (heap->release(pointer, call.site)) return;
    throw Error(ACLSHMEM_INVALID_PARAM,
                "the pointer is not from shmem_malloc, or has been freed already");
  });
}

}  // namespace

std::shared_ptr<WatchedMemory> watcher_of(std::shared_ptr<SymmetricHeap> heap) {
  return std::make_shared<Watcher>(std::move(heap));
}

}  // namespace comm_ops::sim::shmem

using comm_ops::sim::Site;
namespace shmem = comm_ops::sim::shmem;

void* aclshmem_malloc(size_t size, Site site) {
  return shmem::allocate({__func__, site}, size, 1, false);
}
void* aclshmem_calloc(size_t count, size_t size, Site site) {
  return shmem::allocate({__func__, site}, shmem::product(count, size), 1, true);
}
void* aclshmem_align(size_t alignment, size_t size, Site site) {
  return shmem::allocate({__func__, site}, size, alignment, false);
}
void aclshmem_free(void* pointer, Site site) { shmem::release({__func__, site}, pointer); }

void* aclshmemx_malloc(size_t size, aclshmem_mem_type_t side, Site site) {
  return shmem::allocate({__func__, site}, size, 1, false, side);
}
void* aclshmemx_calloc(size_t count, size_t size, aclshmem_mem_type_t side, Site site) {
  return shmem::allocate({__func__, site}, shmem::product(count, size), 1, true, side);
}
void* aclshmemx_align(size_t alignment, size_t size, aclshmem_mem_type_t side, Site site) {
  return shmem::allocate({__func__, site}, size, alignment, false, side);
}
void aclshmemx_free(void* pointer, aclshmem_mem_type_t side, Site site) {
  shmem::release({__func__, site}, pointer, side);
}

void* aclshmemx_get_heap_base(aclshmem_mem_type_t side) {
  void* base = nullptr;
  shmem::host_call({__func__, Site("", 0)}, [&] {
    shmem::require_device_side(side);
    const auto heap = shmem::require_heap();
    base = heap->base(heap->rank());
  });
  return base;
}
