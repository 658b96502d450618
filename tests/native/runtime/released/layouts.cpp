// The sizes, offsets and virtual functions that released packages have compiled into themselves.
// If one must change, empty _EARLIER_ABIS in comm_ops/build/source_hash.py.
#include <cstddef>
#include <cstring>

#include "comm_ops/call.h"
#include "comm_ops/device.h"

using namespace comm_ops;

static_assert(sizeof(Dims) == 104 && sizeof(Tensor) == 336);
static_assert(offsetof(Tensor, strides) == 104 && offsetof(Tensor, storage_shape) == 208);
static_assert(offsetof(Tensor, offset) == 312 && offsetof(Tensor, dtype) == 320);
static_assert(offsetof(Tensor, format) == 324 && offsetof(Tensor, storage) == 328);
static_assert(sizeof(Signature) == 512 && sizeof(Call) == 48 && sizeof(Turn) == 24);
static_assert(sizeof(Scalar) == 32 && sizeof(IntArray) == 24 && sizeof(Allocation) == 16);

// A pointer to a virtual function starts with its byte offset in the table; x86-64 adds 1.
template <class Function>
size_t slot_of(Function function) {
  size_t offset;
  std::memcpy(&offset, &function, sizeof offset);
  return offset / sizeof(void*);
}

int main() {
  const bool unmoved =
      slot_of(&Communicator::rank) == 2 && slot_of(&Communicator::size) == 3 &&
      slot_of(&Communicator::name) == 4 && slot_of(&Communicator::shares_memory) == 5 &&
      slot_of(&Communicator::window_bytes) == 6 && slot_of(&Communicator::abort) == 7;
  return unmoved ? 0 : 1;
}
