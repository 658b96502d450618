// The UB in which a high-level call keeps what it computes on the way.
#pragma once

#include "sim/vector_call.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

// A buffer that the kernel gives, or by default all the UB that its TPipe has not handed out.
struct Scratch {
  Scratch() = default;
  Scratch(const AscendC::LocalTensor<uint8_t>& buffer)
      : view(buffer.view()), bytes(buffer.GetSize()), is_given(true) {}

  View view;
  uint32_t bytes = 0;
  bool is_given = false;
};

// For the calls in which CANN takes the buffer by plain reference.
struct NamedScratch : Scratch {
  NamedScratch() = default;
  NamedScratch(COMM_OPS_LAX_CONST AscendC::LocalTensor<uint8_t>& buffer) : Scratch(buffer) {}
};

// A local tensor of any type. One made from nothing is absent.
struct Local : View {
  Local() = default;
  template <class T>
  Local(const AscendC::LocalTensor<T>& tensor) : View(tensor.view()) {}

  bool present() const { return element_bytes != 0; }
  Local after(size_t elements) const {
    Local rest = *this;
    rest.data += elements * element_bytes;
    return rest;
  }
};

inline Local unless(bool is_left_out, const Local& tensor) {
  return is_left_out ? Local() : tensor;
}

// `rows` rows of `length` elements, `pitch` elements from one's start to the next's.
struct Grid {
  uint32_t rows;
  uint32_t length;
  uint32_t pitch;
};

// For a call that has done its work: checks that the first `bytes` exist, and overwrites them.
void overwrite_scratch(const Call& call, const Scratch& scratch, size_t bytes);

struct FreeUb {
  uint32_t address;
  uint32_t bytes;
};
FreeUb free_ub(const Call& call);

}  // namespace comm_ops::sim
#pragma GCC visibility pop

#define COMM_OPS_SIM_LIST(...) __VA_ARGS__

// CALLS(scratch, ...) defines calls that take the rest of its arguments as a parameter, with its
// comma, and pass `scratch` on.
#define COMM_OPS_SIM_WITH_AND_WITHOUT_SCRATCH(CALLS) \
  CALLS(scratch, const LocalTensor<uint8_t>& scratch, ) CALLS(sim::Scratch(), )

namespace AscendC {

template <class T, TPosition kPosition>
bool PopStackBuffer(LocalTensor<T>& rest, sim::Site site = sim::Site()) {
  const sim::FreeUb free = sim::free_ub({"PopStackBuffer", site});
  rest = LocalTensor<T>(kPosition, free.address, sim::elements_in<T>(free.bytes), site);
  return true;
}

}  // namespace AscendC
