#include "core/vector_walk.h"

#include <cstring>

#include "core/narrowing.h"

namespace comm_ops::sim {
namespace {

// Whether the operands have 256 repeats, of which the last source's hold values.
bool could_take_256_repeats(std::initializer_list<const Operand*> operands) {
  const uint8_t* last_repeat = nullptr;
  for (const Operand* operand : operands) {
    if (!operand->present()) continue;
    const size_t start = 255 * operand->repeat_stride * kBlockBytes;
    if (!has_room(operand->view, std::max(start, 255 * kBlockBytes) + kBlockBytes)) return false;
    last_repeat = operand->view.data + start;
  }
  alignas(2) uint8_t unwritten[2];
  poison(unwritten, sizeof unwritten);
  return last_repeat != nullptr && std::memcmp(last_repeat, unwritten, sizeof unwritten) != 0;
}

}  // namespace

VectorWalk::VectorWalk(Instruction& instruction, const Extent& extent,
                       std::initializer_list<const Operand*> operands, bool counts_each_repeat)
    : instruction_(instruction), ignores_strides_(extent.kind == Extent::kCount) {
  size_t widest = 1;
  for (const Operand* operand : operands)
    widest = std::max<size_t>(widest, operand->view.element_bytes);
  per_repeat_ = kRepeatBytes / widest;
  apply_mask(extent, counts_each_repeat);
  if (!ignores_strides_) check_repeats(extent, operands, counts_each_repeat);
  if (total_ == 0) return;
  for (const Operand* operand : operands) {
    if (!operand->present()) continue;
    instruction.require_aligned(operand->view, "operand");
    if (ignores_strides_) continue;
    check_strides(*operand);
    const size_t size = operand->view.element_bytes;
    if (operand->block_stride != 1) split_every(kBlockBytes / size);
    if (operand->repeat_stride * kBlockBytes != per_repeat_ * size) split_every(per_repeat_);
  }
}

void VectorWalk::check_repeats(const Extent& extent, std::initializer_list<const Operand*> operands,
                               bool counts_each_repeat) const {
  const Count& repeats = extent.repeats;
  const bool matters = counts_each_repeat || !instruction_.core.vector.mask_counts;
  checked(instruction_.call, "its repeat count", repeats, matters);
  if (matters && repeats.given == 0 && repeats.bits == 8 && could_take_256_repeats(operands))
    suspect_cast_to_zero(instruction_.call, "its repeat count", repeats);
}

void VectorWalk::check_strides(const Operand& operand) const {
  const Call& call = instruction_.call;
  checked(call, "a repeat stride", operand.repeat_stride, total_ > per_repeat_);
  if (!operand.block_stride.is_cut()) return;
  bool leaves_first_block = false;
  for (size_t i = kBlockBytes * 8 / operand.view.element_bits; i < std::min(total_, per_repeat_);
       ++i)
    leaves_first_block |= all_take_part_ || takes_part(i);
  checked(call, "a block stride", operand.block_stride, leaves_first_block);
}

void VectorWalk::apply_mask(const Extent& extent, bool counts_each_repeat) {
  Core& core = instruction_.core;
  const Call& call = instruction_.call;
  VectorRegisters& registers = core.vector;
  if (extent.kind == Extent::kCount) {
    const auto count = static_cast<int64_t>(extent.mask.first);
    if (count < 0)
      core.fail("invalid-argument", call, format("%s has a count of %ld", call.api, count));
    total_ = count;
    // CANN's counted calls go through counter mode, and leave the mask at its default.
    return registers.reset_mask();
  }
  if (extent.kind == Extent::kMask) {
    if (!registers.mask_counts && extent.mask.first > per_repeat_) {
      // CANN makes a full mask of any that is too long.
      const bool is_negative = static_cast<int32_t>(extent.mask.first) < 0;
      core.report(is_negative ? Severity::kError : Severity::kWarning, "invalid-argument", call,
                  format("the mask of %s is %ld, but a repeat has %zu elements of this type",
                         call.api, extent.mask.first, per_repeat_));
    }
    set_mask(extent.mask);
    if (registers.mask_counts && extent.mask.first > 1) {
      registers.mask[0] = extent.mask.first;
      if (!core.machine->is_a5()) {
        core.report(Severity::kError, "invalid-argument", call,
                    format("in counter mode, CANN turns the mask %lu of %s into as many set bits, "
                           "and takes those for the count; give the count as mask[0]",
                           extent.mask.first, call.api));
      }
    }
  }
  if (registers.mask_counts) {
    total_ = static_cast<uint32_t>(registers.mask[0]);
    if (!counts_each_repeat || total_ == 0) return;
    // A repeat is now as many blocks as the count needs.
    counted_per_repeat_ = total_;
    per_repeat_ = round_up(total_, per_repeat_ * kBlockBytes / kRepeatBytes);
    all_take_part_ = per_repeat_ == counted_per_repeat_;
    total_ = std::max<int64_t>(extent.repeats.kept, 0) * per_repeat_;
    return;
  }
  total_ = std::max<int64_t>(extent.repeats.kept, 0) * per_repeat_;
  for (const int word : {0, 1}) {
    const uint64_t possible = low_bits(static_cast<int64_t>(per_repeat_) - 64 * word);
    bits_[word] = registers.mask[word] & possible;
    all_take_part_ &= bits_[word] == possible;
  }
}

size_t VectorWalk::offset(const Operand& operand, size_t index) const {
  const size_t size = operand.view.element_bytes;
  if (ignores_strides_) return index * size;
  const size_t byte = index % per_repeat_ * size;
  const size_t block =
      index / per_repeat_ * operand.repeat_stride + byte / kBlockBytes * operand.block_stride;
  return block * kBlockBytes + byte % kBlockBytes;
}

uint8_t* VectorWalk::read(const Operand& operand, const Run& run, int number) const {
  const size_t start = offset(operand, run.index);
  instruction_.read(operand.view, start, run.length * operand.view.element_bytes, number);
  return operand.view.data + start;
}

uint8_t* VectorWalk::write(const Operand& operand, const Run& run) const {
  const size_t start = offset(operand, run.index);
  instruction_.write(operand.view, start, run.length * operand.view.element_bytes);
  return operand.view.data + start;
}

}  // namespace comm_ops::sim
