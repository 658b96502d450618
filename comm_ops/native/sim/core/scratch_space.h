// The UB that a call overwrites on its way: a tensor that it is given, or a part that it just
// takes.
#pragma once

#include "core/instruction.h"
#include "sim/high_level/scratch.h"

namespace comm_ops::sim {

// The UB after the last InitBuffer. The core must have a TPipe.
FreeUb free_ub_of(const Core& core);

void report_too_small(Core& core, const Call& call, const View& scratch, size_t needed,
                      size_t present, bool is_given = true);

void report_scratch_on_operand(Core& core, const Call& call);

// Makes garbage of these bytes, so that any later use of them leads back to this call.
void spoil(Instruction& instruction, const View& scratch, size_t offset, size_t bytes);
// The same for the start of a tensor. False if its buffer is too small, which has been reported.
bool spoil_if_it_fits(Instruction& instruction, const View& scratch, size_t bytes);
// And for UB that a call takes without asking. Bytes that the kernel has not had yet hold nothing,
// so it returns how many were spoiled.
size_t spoil_taken_ub(Core& core, const Call& call, uint32_t address, size_t bytes);

// CANN takes the last 8 KiB of UB for its own, though InitBuffer hands them out too.
class ReservedUb {
 public:
  // Overwrites their first `bytes`, on the chips that have them.
  ReservedUb(Core& core, const Call& call, size_t bytes);

  void require_outside(const uint8_t* operand, size_t bytes) const;

 private:
  Core& core_;
  const Call& call_;
  uint32_t address_;
  size_t bytes_ = 0;
};

inline bool overlap(const uint8_t* a, size_t a_bytes, const uint8_t* b, size_t b_bytes) {
  return std::max(a, b) < std::min(a + a_bytes, b + b_bytes);
}

}  // namespace comm_ops::sim
