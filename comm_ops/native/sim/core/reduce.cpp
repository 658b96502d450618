// Reductions. Sums go pairwise and round to the element type at each level, as the chip's do.
#include "core/elements.h"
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
    case Grouping::kAll:
      return SIZE_MAX;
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

}  // namespace

void reduce(const Call& call, const Reduction& reduction, const Extent& extent,
            const Operand& target, const Operand& source) {
  Core& core = enter(call);
  if (core.is_cube) return;
  Instruction instruction(core, call, Pipe::kV);
  VectorWalk walk(instruction, extent, {&source});
  const size_t length = group_length(reduction.grouping, walk.per_repeat());
  walk.split_every(length);

  const size_t size = source.view.element_bytes;
  const ReduceOrder order = reduction.order;
  const size_t result_bytes = order == ReduceOrder::ORDER_ONLY_VALUE   ? size
                              : order == ReduceOrder::ORDER_ONLY_INDEX ? sizeof(uint32_t)
                                                                       : 2 * size;
  const size_t per_repeat = std::max<size_t>(walk.per_repeat() / length, 1);
  instruction.require_aligned(target.view, "destination",
                              std::min(per_repeat * result_bytes, kBlockBytes));

  Group group(source.view.type);
  size_t number = 0;
  const auto finish_group = [&] {
    if (group.empty()) return;
    auto [value, index] = group.reduce(reduction.combine);
    if (reduction.combine == Combine::kSum) core.vector.accumulator = value;
    index &= (uint64_t{1} << 8 * size) - 1;
    const bool index_first =
        order == ReduceOrder::ORDER_INDEX_VALUE || order == ReduceOrder::ORDER_ONLY_INDEX;
    if (order == ReduceOrder::ORDER_ONLY_INDEX) value = 0;
    const size_t slot =
        number / per_repeat * target.repeat_stride * per_repeat + number % per_repeat;
    put(instruction, target.view, slot * result_bytes,
        index_first ? index | value << 8 * size : value | index << 8 * size, result_bytes);
    group.clear();
  };
  walk.for_each([&](const Run& run) {
    if (run.index / length != number) finish_group();
    number = run.index / length;
    group.add(walk.read(source, run), run.index % length, run.length);
  });
  finish_group();
}

uint64_t accumulator() {
  order_pipes(Pipe::kV, Pipe::kS);
  return running_core->vector.accumulator;
}

}  // namespace comm_ops::sim
