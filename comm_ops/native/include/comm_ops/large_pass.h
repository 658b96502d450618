// Runs a loop over much memory in the variant that is fastest here, and on the rank's threads.
//
//   const LargePass pass{"scale", variants, placement_of({from, to}), bytes, reader_of(bytes,
//   ranks)}; run_pass(pass, rows, bytes / rows, [&](Variant variant, uint64_t first, uint64_t
//   count) {
//     scale_rows(variant, first, count);
//     return count * (bytes / rows);
//   });
//
// Bytes are those read plus those written. docs/passes.md says how the variant is chosen.
#pragma once

#include "comm_ops/error.h"
#include "comm_ops/variant.h"

namespace comm_ops {

struct LargePass {
  const char* name;
  VariantSet variants = 0;  // beside kCached
  // Passes that differ in this are timed apart.
  uint64_t placement = 0;
  // Of all the turns that one call makes of this pass.
  uint64_t call_bytes = 0;
  Reader reader = Reader::kCaller;
};

// Stands for where the operands lie in their pages, relative to the first, and for whatever else
// bears on the speed, such as a row's length.
inline uint64_t placement_of(std::initializer_list<const void*> operands,
                             std::initializer_list<uint64_t> traits = {}) {
  constexpr uint64_t kPage = 4096, kLine = 64, kOdd = 0x9e3779b97f4a7c15;
  const uint64_t first_line = reinterpret_cast<uintptr_t>(*operands.begin()) / kLine * kLine;
  uint64_t hash = 0;
  for (const void* operand : operands) {
    hash = hash * kOdd + (reinterpret_cast<uintptr_t>(operand) - first_line) % kPage;
  }
  for (const uint64_t trait : traits) hash = hash * kOdd + trait;
  return hash;
}

// Whether so many bytes on each rank fit the last-level cache that the ranks share.
COMM_OPS_API bool cache_holds(uint64_t bytes_per_rank, uint32_t ranks);

// For an output of a call that moves so many bytes.
inline Reader reader_of(uint64_t bytes_per_rank, uint32_t ranks) {
  return cache_holds(bytes_per_rank, ranks) ? Reader::kCaller : Reader::kLate;
}

// Does `count` units of a pass from `first` on, and returns their bytes.
using RunSlice = uint64_t (*)(const void* body, Variant variant, uint64_t first, uint64_t count);

COMM_OPS_API void run_slices(const LargePass& pass, uint64_t units, uint64_t unit_bytes,
                             RunSlice run, const void* body);

// `body` gets each unit once, in slices, and on several threads at a time. `unit_bytes` is their
// average. Its streaming stores need no fence.
template <class Body>
void run_pass(const LargePass& pass, uint64_t units, uint64_t unit_bytes, const Body& body) {
  const RunSlice run = [](const void* erased, Variant variant, uint64_t first, uint64_t count) {
    return static_cast<uint64_t>((*static_cast<const Body*>(erased))(variant, first, count));
  };
  run_slices(pass, units, unit_bytes, run, &body);
}

// For a pass that has only plain stores: body(first, count).
template <class Body>
void run_in_threads(uint64_t units, uint64_t unit_bytes, const Body& body) {
  run_pass({""}, units, unit_bytes, [&](Variant, uint64_t first, uint64_t count) {
    body(first, count);
    return count * unit_bytes;
  });
}

// memcpy as a large pass. One serves all the copies of a call that have the same purpose.
class COMM_OPS_API Copier {
 public:
  // The call copies `call_bytes` on each of its `ranks`.
  Copier(const char* name, uint64_t call_bytes, uint32_t ranks, Reader soonest = Reader::kCaller);

  // Copies with another `source`, such as a peer's memory and this rank's, are timed apart.
  void copy(void* to, const void* from, uint64_t bytes, uint64_t source = 0) const;
  void copy_rows(void* to, uint64_t to_stride, const void* from, uint64_t from_stride,
                 uint64_t row_bytes, uint64_t rows, uint64_t source = 0) const;

 private:
  const char* name_;
  uint64_t call_bytes_;
  Reader reader_;
};

}  // namespace comm_ops
