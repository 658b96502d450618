// DataCopy and DataCopyPad.
#include <cstring>

#include "core/elements.h"
#include "core/narrowing.h"
#include "core/scratch_space.h"
#include "cube/l1_copies.h"

namespace comm_ops::sim {
namespace {

constexpr uint64_t kLongestPaddedBlock = (1 << 21) - 1;

Pipe pipe_of_copy(Core& core, const Call& call, const View& target, const View& source) {
  if (target.space == Space::kL0a || target.space == Space::kL0b) {
    core.fail("invalid-argument", call,
              format("%s cannot write %s; use LoadData", call.api, name_of(target.space)));
  }
  if (source.space == Space::kL0c) {
    core.fail("invalid-argument", call,
              format("this form of %s cannot read L0C; use Fixpipe", call.api));
  }
  const std::optional<Pipe> pipe = copying_pipe(source.space, target.space);
  if (pipe) return *pipe;
  core.fail("unsupported", call,
            format("the simulator does not support %s from %s to %s", call.api,
                   name_of(source.space), name_of(target.space)));
}

bool is_table(const View& view) {
  return view.space == Space::kBias || view.space == Space::kFixpipe;
}

// CANN compiles a copy only for the kind of core that has its memories.
bool is_for_other_kind(Core& core, const Call& call, const View& target, const View& source) {
  refuse_tscm_on_vector_core(core, call, target);
  return core.is_cube == (target.space == Space::kUb || source.space == Space::kUb);
}

class Copy {
 public:
  Copy(Core& core, const Call& call, const View& target, const View& source, const Blocks& blocks)
      : instruction_(core, call, pipe_of_copy(core, call, target, source)),
        target_(target),
        source_(source) {
    check_12_bits(call, "blockCount", blocks.count);
    instruction_.total_read_bytes = blocks.count * blocks.bytes;
    instruction_.require_aligned(target, "destination", target.is_global() ? 1 : kBlockBytes);
    instruction_.require_aligned(source, "source", source.is_global() ? 1 : kBlockBytes);
  }

  void move(size_t to, size_t from, size_t bytes) {
    const Core& core = instruction_.core;
    const Combine combine = target_.is_global() ? core.atomic : Combine::kNone;
    const size_t readable = instruction_.read(source_, from, bytes);
    const size_t writable =
        instruction_.write(target_, to, bytes, readable == bytes ? source_.data + from : nullptr,
                           combine == Combine::kNone ? AccessKind::kWrite : AccessKind::kAtomic);
    combine_into(target_.data + to, source_.data + from, std::min(readable, writable), combine,
                 core.atomic_type);
    if (readable < writable) poison(target_.data + to + readable, writable - readable);
  }

  // A null `value` leaves garbage.
  void pad(size_t to, size_t bytes, const void* value) {
    if (bytes == 0) return;
    Core& core = instruction_.core;
    instruction_.write(target_, to, bytes);
    if (value != nullptr)
      return fill(target_.data + to, value, target_.element_bytes, bytes / target_.element_bytes);
    core.discard(target_.data + to, bytes);
  }

 private:
  Instruction instruction_;
  const View& target_;
  const View& source_;
};

// False if the copy is not this core's.
bool check_shape(const Call& call, const View& target, const View& source, const CopyShape& shape) {
  if (is_for_other_kind(*running_core, call, target, source)) return false;
  checked(call, "blockCount", shape.count, shape.length.given != 0);
  checked(call, "blockLen", shape.length, shape.count.given != 0);
  const bool has_gaps = shape.count > 1 && shape.length > 0;
  checked(call, "srcStride", shape.source_gap, has_gaps);
  checked(call, "dstStride", shape.target_gap, has_gaps);
  return true;
}

// Only ascend950's gaps have a sign.
void check_signs(const Call& call, const View& source, const CopyShape& shape) {
  const int64_t least = source.is_global() ? -shape.length.kept : 0;
  if (shape.count <= 1 || shape.length == 0) return;
  if (shape.source_gap.kept >= least && shape.target_gap.kept >= 0) return;
  enter(call).fail("invalid-argument", call,
                   format("srcStride is %ld and dstStride is %ld; only srcStride in GM may be "
                          "negative, down to -blockLen",
                          shape.source_gap.kept, shape.target_gap.kept));
}

// CANN fills as much free UB as it may with the value, however little it has to store.
void take_ub_for_fill(Core& core, const Call& call, size_t most_bytes) {
  if (core.pipe == nullptr || core.machine->is_a5()) return;
  const FreeUb free = free_ub_of(core);
  if (free.bytes == 0) return report_too_small(core, call, {}, kBlockBytes, 0, false);
  spoil_taken_ub(core, call, free.address, std::min<size_t>(free.bytes, most_bytes));
}

void copy_blocks(const Call& call, const View& target, const View& source, const Blocks& blocks) {
  Core& core = enter(call);
  if (is_for_other_kind(core, call, target, source) || blocks.count * blocks.bytes == 0) return;
  Copy copy(core, call, target, source, blocks);
  if (blocks.source_gap == 0 && blocks.target_gap == 0)
    return copy.move(0, 0, blocks.count * blocks.bytes);
  for (size_t block = 0; block < blocks.count; ++block) {
    copy.move(block * (blocks.bytes + blocks.target_gap),
              block * (blocks.bytes + blocks.source_gap), blocks.bytes);
  }
}

}  // namespace

void copy_aligned(const Call& call, const View& target, const View& source,
                  const CopyShape& shape) {
  check_shape(call, target, source, shape);
  if (source.type != target.type && target.space != Space::kBias) {
    enter(call).fail("invalid-argument", call,
                     "DataCopy converts half to float only into the bias table; use Cast");
  }
  if (is_table(target)) return copy_to_table(call, target, source, shape);
  copy_blocks(call, target, source,
              {shape.count, shape.length * kBlockBytes, shape.source_gap * kBlockBytes,
               shape.target_gap * kBlockBytes});
}

void copy_unaligned(const Call& call, const View& target, const View& source,
                    const CopyShape& shape, const Padding& padding) {
  if (check_shape(call, target, source, shape)) {
    check_signs(call, source, shape);
    checked(call, "leftPadding", padding.left, shape.count * shape.length > 0);
    checked(call, "rightPadding", padding.right, shape.count * shape.length > 0);
    if (shape.length.given == 0 && shape.length.bits == 16 && shape.count > 0 &&
        has_room(target.is_global() ? source : target, shape.count << 16)) {
      suspect_cast_to_zero(call, "blockLen", shape.length);
    }
  }
  const auto unit = [](const View& view) { return view.is_global() ? 1 : kBlockBytes; };
  copy_padded(
      call, target, source,
      {shape.count, shape.length, shape.source_gap * unit(source), shape.target_gap * unit(target)},
      padding);
}

void copy_elements(const Call& call, const View& target, const View& source, uint32_t count) {
  const uint64_t bytes = uint64_t{count} * source.element_bytes;
  const uint64_t unit = block_bytes_into(target.space);
  const uint64_t moved = bytes / unit * unit;
  Core& core = enter(call);
  if (moved != bytes && !is_for_other_kind(core, call, target, source)) {
    core.report(
        Severity::kError, "partial-block", call,
        format("DataCopy of %u elements is %lu bytes, and moves only %lu: it rounds down to "
               "%lu-byte blocks; %s",
               count, bytes, moved, unit, core.is_cube ? "round the count up" : "use DataCopyPad"));
  }
  if (is_table(target)) return copy_to_table(call, target, source, {1, moved / unit, 0, 0});
  copy_blocks(call, target, source, {1, moved, 0, 0});
}

void copy_padded(const Call& call, const View& target, const View& source, const Blocks& blocks,
                 const Padding& padding) {
  Core& core = enter(call);
  if (is_for_other_kind(core, call, target, source) || blocks.count * blocks.bytes == 0) return;
  if (core.is_cube && !core.machine->is_a5()) {
    core.fail(
        "invalid-argument", call,
        format("on this SoC, %s cannot go from %s to %s; use DataCopy with DataCopyParams or, "
               "into L1, with Nd2NzParams",
               call.api, name_of(source.space), name_of(target.space)));
  }
  const size_t size = source.element_bytes;
  const size_t left = padding.left * size;
  const size_t right = padding.right * size;
  if (blocks.bytes > kLongestPaddedBlock || blocks.bytes % size != 0) {
    core.trap(
        "invalid-argument", call,
        format("blockLen is %lu; it counts bytes, and must be a multiple of %zu up to 2097151",
               blocks.bytes, size));
  }
  if (left > kBlockBytes || right > kBlockBytes) {
    core.trap("invalid-argument", call,
              format("the paddings are %zu and %zu bytes; each may be at most 32", left, right));
  }

  // The value stays in a register of 32 bits, for later copies that give none.
  std::optional<uint64_t>& pad_value = core.vector.pad_value;
  if (padding.has_value) pad_value = padding.value;
  const uint64_t pad_bits =
      size == 8 && !core.machine->is_a5()
          ? static_cast<uint32_t>(pad_value.value_or(0)) * uint64_t{0x100000001}
          : pad_value.value_or(0);

  Copy copy(core, call, target, source, blocks);
  const size_t in_ub = round_up(left + blocks.bytes + right, kBlockBytes);
  for (size_t block = 0; block < blocks.count; ++block) {
    if (target.is_global()) {
      copy.move(block * (blocks.bytes + blocks.target_gap), block * (in_ub + blocks.source_gap),
                blocks.bytes);
      continue;
    }
    const size_t start = block * (in_ub + blocks.target_gap);
    copy.move(start + left, block * (blocks.bytes + blocks.source_gap), blocks.bytes);
    const void* value = pad_value ? &pad_bits : nullptr;
    copy.pad(start, left, value);
    copy.pad(start + left + blocks.bytes, in_ub - left - blocks.bytes,
             left + right == 0 ? target.data + start : value);
  }
}

void fill_global(const Call& call, const View& target, uint64_t count, uint64_t value,
                 size_t most_ub_bytes) {
  Core& core = enter(call);
  if (core.is_cube) return;
  // CANN's fills go through UB and wait for their own stores.
  core.drain();
  take_ub_for_fill(core, call, most_ub_bytes);
  core.vector.reset_mask();
  Instruction instruction(core, call, Pipe::kMte3);
  const size_t size = target.element_bytes;
  const auto kind = core.atomic == Combine::kNone ? AccessKind::kWrite : AccessKind::kAtomic;
  const size_t present = instruction.reach(target, 0, count * size, kind) / size;
  std::vector<uint8_t> values(present * size);
  fill(values.data(), &value, size, present);
  combine_into(target.data, values.data(),
               instruction.write(target, 0, values.size(), values.data(), kind), core.atomic,
               core.atomic_type);
  core.drain();
}

}  // namespace comm_ops::sim
