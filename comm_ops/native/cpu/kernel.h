// What a CPU kernel is written with. The generated "arguments.h" includes it.
#pragma once

#include <cstring>
#include <optional>

#include "comm_ops/call.h"
#include "comm_ops/device.h"
#include "comm_ops/large_pass.h"
#include "comm_ops/refusal.h"
#include "simd/passes.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace comm_ops::cpu {

using comm_ops::RankError;

// With AddressSanitizer, memory has exactly the size that was asked for, and small calls take the
// paths of large ones, which cases seldom reach otherwise.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kChecksAddresses = true;
#else
constexpr bool kChecksAddresses = false;
#endif

// Before handing memory to code that AddressSanitizer does not watch.
inline void expect_addressable([[maybe_unused]] const void* data, [[maybe_unused]] uint64_t bytes) {
#ifdef __SANITIZE_ADDRESS__
  if (void* bad = __asan_region_is_poisoned(const_cast<void*>(data), bytes)) {
    [[maybe_unused]] const char reported = *static_cast<volatile char*>(bad);
  }
#endif
}

inline Element element_of(aclDataType dtype) {
  if (dtype == ACL_FLOAT16) return Element::kFloat16;
  if (dtype == ACL_BF16) return Element::kBFloat16;
  if (dtype == ACL_FLOAT) return Element::kFloat32;
  throw Error(ACLNN_ERR_INNER, std::string("there are no vector passes for ") + dtype_name(dtype));
}

inline const Passes& passes_for(aclDataType dtype) { return passes_for(element_of(dtype)); }

inline char* bytes_of(const Tensor& tensor) { return static_cast<char*>(tensor.data()); }

// Whether a call that touches this many bytes on each rank is too large for its outputs to stay in
// the cache.
bool exceeds_cache(uint64_t bytes_per_rank, uint32_t ranks);

// Memory for the length of a scope, aligned to a cache line and not cleared. Each thread keeps
// some for later calls, since fresh pages cost more than most kernels.
class Scratch {
 public:
  explicit Scratch(uint64_t bytes);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  char* bytes() const { return data_; }
  float* floats() const { return reinterpret_cast<float*>(data_); }

 private:
  char* data_ = nullptr;
  uint64_t capacity_ = 0;
};

}  // namespace comm_ops::cpu
