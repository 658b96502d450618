// Reductions. Sums go pairwise and round to the element type at each level, as the chip's do.
#include "core/elements.h"
#include "core/scratch_space.h"
#include "core/vector_walk.h"
#include "sim/vector_reduce.h"

namespace comm_ops::sim {
namespace {

using AscendC::ReduceOrder;

// The elements of one result, with the index of each within its group.
class Group {
 public:
  explicit Group(ElementType type) : type_(type) {}

  bool empty() const { return indices_.empty(); }

  void add(const uint8_t* data, size_t first_index, size_t count) {
    bytes_.insert(bytes_.end(), data, data + count * size_of(type_));
    for (size_t i = 0; i < count; ++i) indices_.push_back(first_index + i);
  }

  void clear() {
    bytes_.clear();
    indices_.clear();
  }

  // Returns the bits of the result and the index of the first element that has it.
  std::pair<uint64_t, uint64_t> reduce(Combine combine) {
    const size_t size = size_of(type_);
    size_t best = 0;
    if (combine == Combine::kSum) {
      sum_into_first();
    } else {
      long double extreme = load(bytes_.data(), type_);
      for (size_t i = 1; i < indices_.size() && extreme == extreme; ++i) {
        const long double value = load(&bytes_[i * size], type_);
        if (combine == Combine::kMax ? value <= extreme : value >= extreme) continue;
        extreme = value;
        best = i;
      }
    }
    uint64_t bits = 0;
    std::memcpy(&bits, &bytes_[best * size], size);
    return {bits, indices_[best]};
  }

 private:
  void sum_into_first() {
    const size_t size = size_of(type_);
    std::vector<uint8_t> odd(bytes_.size() / 2);
    for (size_t count = indices_.size(); count > 1; count = (count + 1) / 2) {
      for (size_t i = 1; i < count; ++i) {
        std::memcpy(&(i % 2 ? odd : bytes_)[i / 2 * size], &bytes_[i * size], size);
      }
      combine_into(bytes_.data(), odd.data(), count / 2 * size, Combine::kSum, type_);
    }
  }

  ElementType type_;
  std::vector<uint8_t> bytes_;
  std::vector<uint32_t> indices_;
};

size_t group_length(Grouping grouping, size_t per_repeat) {
  switch (grouping) {
    case Grouping::kAccumulator:
    case Grouping::kRepeat:
      return per_repeat;
    case Grouping::kBlock:
      return per_repeat / (kRepeatBytes / kBlockBytes);
    default:
      return 2;
  }
}

void put(Instruction& instruction, const View& target, size_t offset, uint64_t bits, size_t bytes) {
  instruction.flow.blend();
  instruction.write(target, offset, bytes);
  std::memcpy(target.data + offset, &bits, bytes);
}

// The bits of a value, and the index of the first element that has it.
using Result = std::pair<uint64_t, uint64_t>;

size_t bytes_of_result(ReduceOrder order, size_t size) {
  if (order == ReduceOrder::ORDER_ONLY_INDEX) return sizeof(uint32_t);
  return order == ReduceOrder::ORDER_ONLY_VALUE ? size : 2 * size;
}

uint64_t packed(Result result, ReduceOrder order, size_t size) {
  const auto [value, index] = result;
  if (order == ReduceOrder::ORDER_ONLY_INDEX) return index;
  if (order == ReduceOrder::ORDER_ONLY_VALUE) return value;
  const uint64_t short_index = index & low_bits(8 * size);
  return order == ReduceOrder::ORDER_INDEX_VALUE ? short_index | value << 8 * size
                                                 : value | short_index << 8 * size;
}

// Calls `use` with the number and the result of each group of `length` that has any elements.
template <class Use>
void reduce_groups(VectorWalk& walk, const Operand& source, Combine combine, size_t length,
                   Use&& use) {
  walk.split_every(length);
  Group group(source.view.type);
  size_t number = 0;
  const auto finish_group = [&] {
    if (!group.empty()) use(number, group.reduce(combine));
    group.clear();
  };
  walk.for_each([&](const Run& run) {
    if (run.index / length != number) finish_group();
    number = run.index / length;
    group.add(walk.read(source, run), run.index % length, run.length);
  });
  finish_group();
}

// Puts the results of the repeats together, and leaves that in a register too.
Result join_repeats(Instruction& instruction, const std::vector<Result>& repeats, Combine combine,
                    ElementType type, bool adds_in_order) {
  Group group(type);
  for (const auto& [value, index] : repeats)
    group.add(reinterpret_cast<const uint8_t*>(&value), index, 1);
  Result result = group.reduce(combine);
  if (adds_in_order) {
    result = repeats[0];
    for (size_t i = 1; i < repeats.size(); ++i)
      combine_into(&result.first, &repeats[i].first, size_of(type), Combine::kSum, type);
  }
  VectorRegisters& registers = instruction.core.vector;
  if (combine == Combine::kSum) {
    registers.accumulator = result.first;
    registers.in_accumulator = instruction.flow.suspects;
  } else {
    registers.extreme_and_index = result.first | result.second << 32;
    registers.in_extreme = instruction.flow.suspects;
  }
  return result;
}

// CANN keeps each repeat's result in the scratch. To find an index, it keeps each later round too.
size_t scratch_bytes(Combine combine, bool with_index, size_t repeats, size_t size) {
  if (combine == Combine::kSum) return repeats * size;
  if (!with_index) return repeats * 2 * size;
  size_t earlier = 0, round = repeats * 2 * size;
  for (; round > 2 * size; round = round_up(round, kRepeatBytes) / kRepeatBytes * 2 * size)
    earlier += round_up(round, kBlockBytes);
  return earlier + round;
}

// The scratch may be the source, as long as no repeat's result lands on a later repeat.
void check_scratch_behind_source(Instruction& instruction, const VectorWalk& walk,
                                 const Operand& source, const View& scratch, size_t result_bytes) {
  walk.for_each([&](const Run& run) {
    if (overlap(source.view.data + walk.offset(source, run.index),
                run.length * source.view.element_bytes, scratch.data,
                run.index / walk.per_repeat() * result_bytes)) {
      report_scratch_on_operand(instruction.core, instruction.call);
    }
  });
}

}  // namespace

void reduce_all(const Call& call, Combine combine, bool with_index, const Extent& extent,
                const View& target, const Operand& source, const View& scratch) {
  Core& core = enter(call);
  if (core.is_cube) return;
  const size_t size = source.view.element_bytes;
  const bool is_a5 = core.machine->is_a5();
  // The counted ReduceSum of A2 and A3 needs no scratch, and adds one repeat after the other.
  const bool accumulates = !is_a5 && scratch.element_bytes == 0;
  {
    Instruction instruction(core, call, Pipe::kV);
    VectorWalk walk(instruction, extent, {&source});
    instruction.require_aligned(target, "destination", size);
    std::vector<Result> repeats;
    reduce_groups(walk, source, combine, walk.per_repeat(), [&](size_t number, Result result) {
      repeats.push_back({result.first, number * walk.per_repeat() + result.second});
    });
    if (repeats.empty()) return;

    const Result result =
        join_repeats(instruction, repeats, combine, source.view.type, accumulates);
    auto order = with_index ? ReduceOrder::ORDER_VALUE_INDEX : ReduceOrder::ORDER_ONLY_VALUE;
    const auto garbage = instruction.flow.garbage;
    if (!is_a5 && !accumulates) {
      const size_t each = combine == Combine::kSum ? size : 2 * size;
      check_scratch_behind_source(instruction, walk, source, scratch, each);
      // The tail of a count is a call of its own, and one repeat with its index needs no scratch.
      const size_t whole = extent.kind == Extent::kCount
                               ? std::max<size_t>(extent.mask.first / walk.per_repeat(), 1)
                               : repeats.size();
      if (whole > 1) instruction.require_aligned(scratch, "scratch buffer");
      if (repeats.size() > 1 || !with_index)
        spoil_if_it_fits(instruction, scratch, scratch_bytes(combine, with_index, whole, size));
      // So a destination that is the scratch too gets the index of a single repeat unasked.
      if (repeats.size() == 1 && scratch.data == target.data && combine != Combine::kSum)
        order = ReduceOrder::ORDER_VALUE_INDEX;
    }
    instruction.flow.garbage = garbage;
    put(instruction, target, 0, packed(result, order, size), bytes_of_result(order, size));
  }
  // On A2 and A3 the scalar unit stores the result, and CANN sets the flags for that.
  if (!is_a5) order_pipes(Pipe::kV, Pipe::kS);
}

void reduce(const Call& call, const Reduction& reduction, const Extent& extent,
            const Operand& target, const Operand& source) {
  Core& core = enter(call);
  if (core.is_cube) return;
  Instruction instruction(core, call, Pipe::kV);
  VectorWalk walk(instruction, extent, {&source});
  if (reduction.grouping != Grouping::kAccumulator) walk.check_strides(target);
  const size_t length = group_length(reduction.grouping, walk.per_repeat());
  const size_t size = source.view.element_bytes;
  const bool sums = reduction.combine == Combine::kSum;
  const ReduceOrder order = sums ? ReduceOrder::ORDER_ONLY_VALUE : reduction.order;
  const size_t result_bytes = bytes_of_result(order, size);
  const size_t per_repeat = walk.per_repeat() / length;
  instruction.require_aligned(target.view, "destination",
                              std::min(per_repeat * result_bytes, kBlockBytes));

  std::vector<Result> repeats;
  reduce_groups(walk, source, reduction.combine, length, [&](size_t number, Result result) {
    if (per_repeat == 1) repeats.push_back({result.first, number * length + result.second});
    if (reduction.grouping == Grouping::kAccumulator) return;
    const size_t slot =
        number / per_repeat * target.repeat_stride * per_repeat + number % per_repeat;
    put(instruction, target.view, slot * result_bytes, packed(result, order, size), result_bytes);
  });
  if (!repeats.empty())
    join_repeats(instruction, repeats, reduction.combine, source.view.type, sums);
}

}  // namespace comm_ops::sim
