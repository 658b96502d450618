// Turns a vector instruction's mask, repeats and strides into runs of adjacent elements.
#pragma once

#include <initializer_list>

#include "core/instruction.h"
#include "sim/vector_call.h"

namespace comm_ops::sim {

inline uint64_t low_bits(int64_t count) {
  return count <= 0 ? 0 : count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

// In saturating mode, 16-bit infinities become the largest finite numbers, and NaN becomes 0.
void saturate_if_set(const Core& core, uint8_t* data, ElementType type, size_t count);

struct Run {
  size_t index;  // of the first element, counting masked ones too
  size_t length;
};

class VectorWalk {
 public:
  // The widest operand decides how many elements a repeat has. Absent ones are skipped.
  // In counter mode the count is that of the whole call, unless `counts_each_repeat`.
  VectorWalk(Instruction& instruction, const Extent& extent,
             std::initializer_list<const Operand*> operands, bool counts_each_repeat = false);

  size_t per_repeat() const { return per_repeat_; }
  // Where the element with this index lies, in bytes from the operand's start.
  size_t offset(const Operand& operand, size_t index) const;
  // Reports strides that were cut. The constructor does so for the operands that it is given.
  void check_strides(const Operand& operand) const;
  // Makes runs end at multiples of this many elements.
  void split_every(size_t elements) { piece_ = std::min(piece_, elements); }

  // Each run lies side by side in every operand.
  template <class Visit>
  void for_each(Visit&& visit) const {
    for (size_t index = 0; index < total_;) {
      const size_t limit =
          piece_ == SIZE_MAX ? total_ : std::min(total_, (index / piece_ + 1) * piece_);
      size_t end = all_take_part_ ? limit : index;
      while (end < limit && takes_part(end)) ++end;
      if (end > index) visit(Run{index, end - index});
      index = std::max(end, index + 1);
    }
  }

  // Announce a run of an operand, and return its address.
  uint8_t* read(const Operand& operand, const Run& run, int number = 0) const;
  uint8_t* write(const Operand& operand, const Run& run) const;

 private:
  void apply_mask(const Extent& extent, bool counts_each_repeat);
  void check_repeats(const Extent& extent, std::initializer_list<const Operand*> operands,
                     bool counts_each_repeat) const;
  bool takes_part(size_t index) const {
    if (counted_per_repeat_ > 0) return index % per_repeat_ < counted_per_repeat_;
    const size_t bit = index % per_repeat_ % 128;
    return bits_[bit / 64] >> bit % 64 & 1;
  }

  Instruction& instruction_;
  const bool ignores_strides_;
  size_t per_repeat_;
  size_t counted_per_repeat_ = 0;
  size_t total_ = 0;
  size_t piece_ = SIZE_MAX;
  bool all_take_part_ = true;
  uint64_t bits_[2] = {};
};

}  // namespace comm_ops::sim
