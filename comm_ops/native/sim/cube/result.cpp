// Fixpipe, and DataCopy out of L0C.
#include <utility>

#include "core/elements.h"
#include "core/vector_walk.h"
#include "cube/result_checks.h"
#include "matmul/fixpipe.h"
#include "matmul/matrix.h"

namespace comm_ops::sim {
namespace {

// Part of one matrix that lies in one piece in the destination, row by row.
struct Piece {
  size_t offset;  // in bytes
  size_t row, rows;
  size_t column, columns;
};

// Bytes are merged into strips of 32 columns, and floats may be split into strips of 8.
size_t columns_of_a_strip(const View& target, const ResultParams& params) {
  if (params.splits_channels) return kFractalSide / 2;
  return target.element_bytes == 1 ? 2 * kFractalSide : kFractalSide;
}

// Where a column starts in the destination. For NZ it is the first of a strip.
size_t offset_of_column(const View& target, const ResultParams& params, size_t column) {
  if (params.is_nd) return column * target.element_bytes;
  return column / columns_of_a_strip(target, params) * params.target_stride * kBlockBytes;
}

size_t columns_written(const ResultParams& params) {
  if (params.is_nd) return params.columns;
  return round_up(size_t{params.columns}, kFractalSide / (params.splits_channels ? 2 : 1));
}

std::vector<Piece> pieces_of(const View& target, const ResultParams& params) {
  const size_t columns = columns_written(params);
  std::vector<Piece> pieces;
  if (params.is_nd) {
    if (params.target_stride == columns) return {{0, 0, params.rows, 0, columns}};
    for (size_t row = 0; row < params.rows; ++row)
      pieces.push_back({row * params.target_stride * target.element_bytes, row, 1, 0, columns});
    return pieces;
  }
  const size_t step = columns_of_a_strip(target, params);
  for (size_t column = 0; column < columns; column += step) {
    pieces.push_back({offset_of_column(target, params, column), 0, params.rows, column,
                      std::min(step, columns - column)});
  }
  return pieces;
}

template <class T>
const T& value_of_register(Core& core, const Call& call, const std::optional<T>& value,
                           const char* need, const char* setter) {
  if (value) return *value;
  core.fail("uninitialized", call,
            format("%s %s, but this kernel has not called %s", call.api, need, setter));
}

// One instruction whose parameters have been checked.
class ResultCopy {
 public:
  ResultCopy(Core& core, const Call& call, const View& target, const View& source,
             const ResultParams& params, const NdMatrices& matrices)
      : instruction_(core, call, Pipe::kFix),
        target_(target),
        source_(source),
        params_(params),
        matrices_(matrices),
        pieces_(pieces_of(target, params)),
        pitch_(round_up(size_t{params.columns}, kFractalSide)) {
    instruction_.require_aligned(source, "source", kStripRowBytes);
    instruction_.require_aligned(target, "destination", params.is_nd ? 1 : kBlockBytes);
  }

  void run() {
    if (instruction_.core.machine->sanitizer) check_overlap();
    for (size_t matrix = 0; matrix < matrices_.count; ++matrix) {
      read_sums(matrix * matrices_.source_stride * kSumFractalBytes);
      read_scales();
      for (const Piece& piece : pieces_) write(offset_of_matrix(matrix) + piece.offset, piece);
    }
  }

 private:
  size_t offset_of_matrix(size_t matrix) const {
    return matrix * matrices_.target_stride * target_.element_bytes;
  }
  size_t bytes_of_piece(const Piece& piece) const {
    return piece.rows * piece.columns * target_.element_bytes;
  }

  void check_overlap() const {
    std::vector<std::pair<size_t, size_t>> spans;
    for (size_t matrix = 0; matrix < matrices_.count; ++matrix) {
      for (const Piece& piece : pieces_)
        spans.emplace_back(offset_of_matrix(matrix) + piece.offset, bytes_of_piece(piece));
    }
    std::sort(spans.begin(), spans.end());
    for (size_t i = 1; i < spans.size(); ++i) {
      if (spans[i - 1].first + spans[i - 1].second <= spans[i].first) continue;
      const Call& call = instruction_.call;
      return instruction_.core.report(
          Severity::kError, "overlap", call,
          format("%s writes byte %zu of its destination twice, in no fixed order: dstStride%s is "
                 "too small",
                 call.api, spans[i].first, matrices_.count > 1 ? " or dstNdStride" : ""));
    }
  }

  void note_garbage(size_t row, size_t column, const Call& origin) {
    if (origins_.empty() || origins_.back().api != origin.api ||
        origins_.back().site.line != origin.site.line) {
      origins_.push_back(origin);
    }
    garbage_.resize(sums_.size());
    garbage_[row * pitch_ + column] = origins_.size();
  }

  void read_sums(size_t start) {
    garbage_.clear();
    // The last strip shows an overrun, before the sums take any memory of the host.
    const size_t stride = params_.source_stride * kStripRowBytes;
    const size_t bytes = params_.rows * kStripRowBytes;
    instruction_.reach(source_, start, (pitch_ / kFractalSide - 1) * stride + bytes,
                       AccessKind::kRead);
    sums_.resize(params_.rows * pitch_);
    for (size_t column = 0; column < pitch_; column += kFractalSide, start += stride) {
      instruction_.read(source_, start, bytes);
      for (const auto& [first, end, origin] : std::exchange(instruction_.flow.garbage, {})) {
        for (size_t at = first; at < end; ++at)
          note_garbage(at / kFractalSide, column + at % kFractalSide, origin);
      }
      for (size_t row = 0; row < params_.rows; ++row) {
        std::memcpy(&sums_[row * pitch_ + column], source_.data + start + row * kStripRowBytes,
                    kStripRowBytes);
      }
    }
  }

  void read_scales() {
    Core& core = instruction_.core;
    const Call& call = instruction_.call;
    const ProductState& state = product_state(core);
    if (has_scalar_scale(params_.mode)) {
      scales_.assign(pitch_, value_of_register(core, call, state.scalar_scale, "needs a scale",
                                               "SetFixpipePreQuantFlag"));
    } else if (has_vector_scales(params_.mode)) {
      const uintptr_t address =
          value_of_register(core, call, state.scales_address, "needs scales", "SetFixPipeConfig");
      const View words = view_in(Space::kFixpipe, reinterpret_cast<uint64_t*>(address));
      instruction_.read(words, 0, params_.columns * sizeof(uint64_t), 1);
      scales_.assign(pitch_, 0);
      std::memcpy(scales_.data(), words.data, params_.columns * sizeof(uint64_t));
      for (const auto& [first, end, origin] : std::exchange(instruction_.flow.garbage, {})) {
        for (size_t column = first; column < end; ++column) {
          scales_[column] &= ~kQuantShiftBit;
          for (size_t row = 0; row < params_.rows; ++row) note_garbage(row, column, origin);
        }
      }
    }
    refuse_shifts();
  }

  void refuse_shifts() const {
    // The bit means nothing for floats. Without the sanitizer, padding is known only by its look.
    uint64_t unwritten;
    poison(reinterpret_cast<uint8_t*>(&unwritten), sizeof unwritten);
    const auto shifts = [&](uint64_t word) { return word & kQuantShiftBit && word != unwritten; };
    if (source_.type == ElementType::kFloat || std::none_of(scales_.begin(), scales_.end(), shifts))
      return;
    instruction_.core.fail("unsupported", instruction_.call,
                           "a scale has bit 36 set, which asks for a right shift. The simulator "
                           "does not support that, since the vendor's documents disagree about it");
  }

  void convert(const Piece& piece) {
    converted_.resize(bytes_of_piece(piece));
    const Conversion conversion = {target_.type, MatmulAtomic::kNone, params_.relu != 0,
                                   scales_.empty() ? nullptr : &scales_[piece.column]};
    for (size_t row = 0; row < piece.rows; ++row) {
      uint8_t* to = &converted_[row * piece.columns * target_.element_bytes];
      const float* sums = &sums_[(piece.row + row) * pitch_ + piece.column];
      if (source_.type == ElementType::kFloat) {
        store_sums(to, sums, piece.columns, conversion);
      } else {
        store_sums(to, reinterpret_cast<const int32_t*>(sums), piece.columns, conversion);
      }
    }
    saturate_if_set(instruction_.core, converted_.data(), target_.type, piece.rows * piece.columns);
  }

  void pass_on_garbage(const Piece& piece) {
    std::vector<Dataflow::Garbage>& passed = instruction_.flow.garbage;
    for (size_t row = 0, at = 0; row < piece.rows; ++row) {
      const uint32_t* origins = &garbage_[(piece.row + row) * pitch_ + piece.column];
      for (size_t i = 0; i < piece.columns; ++i, ++at) {
        if (origins[i] == 0) continue;
        if (passed.empty() || passed.back().end != at)
          passed.push_back({at, at, origins_[origins[i] - 1]});
        ++passed.back().end;
      }
    }
  }

  void write(size_t offset, const Piece& piece) {
    convert(piece);
    if (!garbage_.empty()) pass_on_garbage(piece);
    const Core& core = instruction_.core;
    const Combine combine = target_.is_global() ? core.atomic : Combine::kNone;
    const size_t present =
        instruction_.write(target_, offset, converted_.size(), converted_.data(),
                           combine == Combine::kNone ? AccessKind::kWrite : AccessKind::kAtomic);
    instruction_.flow.forget();
    combine_into(target_.data + offset, converted_.data(), present, combine, core.atomic_type);
  }

  Instruction instruction_;
  const View &target_, &source_;
  const ResultParams& params_;
  const NdMatrices matrices_;
  const std::vector<Piece> pieces_;
  const size_t pitch_;
  std::vector<float> sums_;  // of one matrix, row by row. They may be the bits of int32
  std::vector<uint32_t>
      garbage_;  // for each sum, 0 or the number of its origin. Empty if all are 0
  std::vector<Call> origins_;
  std::vector<uint64_t> scales_;
  std::vector<uint8_t> converted_;
};

// The chip reads whole fractals, and drops the rows that it does not need.
std::vector<L0cRange> fractals_read(const Core& core, const View& source,
                                    const ResultParams& params, const NdMatrices& matrices) {
  const LocalMemory& l0c = core.memories[Space::kL0c];
  std::vector<L0cRange> ranges;
  for (size_t matrix = 0; params.unit_flag != 0 && matrix < matrices.count; ++matrix) {
    size_t begin = source.data - l0c.data + matrix * matrices.source_stride * kSumFractalBytes;
    for (size_t column = 0; column < params.columns; column += kFractalSide) {
      ranges.push_back({begin, round_up(begin + params.rows * kStripRowBytes, kSumFractalBytes)});
      begin += params.source_stride * kStripRowBytes;
    }
  }
  return ranges;
}

void issue_result(Core& core, const Call& call, const View& target, const View& source,
                  const ResultParams& params) {
  ProductState& state = product_state(core);
  const NdMatrices matrices = params.is_nd ? value_of_register(core, call, state.nd_matrices,
                                                               "writes ND", "SetFixpipeNz2ndFlag")
                                           : NdMatrices{1, 0, 0};
  if (matrices.count == 0) return;
  const std::vector<L0cRange> sums = fractals_read(core, source, params, matrices);
  state.unit_flags.await(core, call, Pipe::kFix, params.unit_flag, sums);
  ResultCopy(core, call, target, source, params, matrices).run();
  state.unit_flags.hand_over(core, call, Pipe::kFix, params.unit_flag, sums);
}

// Fixpipe takes the start of the fixpipe buffer for itself.
void stage_scales(Core& core, const Call& call, const View& scales, size_t first, size_t count) {
  const View staged = view_in<uint64_t>(Space::kFixpipe, nullptr);
  const size_t bytes = count * sizeof(uint64_t);
  Instruction instruction(core, call, Pipe::kFix);
  instruction.require_aligned(scales, "cbufWorkspace");
  instruction.read(scales, first * sizeof(uint64_t), bytes);
  instruction.write(staged, 0, bytes);
  std::memcpy(staged.data, scales.data + first * sizeof(uint64_t), bytes);
  product_state(core).scales_address = 0;
}

// If the fixpipe buffer cannot hold all the scales, CANN goes in steps of half of it.
void issue_with_scales(Core& core, const Call& call, const View& target, const View& source,
                       const View& scales, const ResultParams& params) {
  require_operand_in(core, call, "cbufWorkspace", scales, Space::kL1);
  const size_t room = core.memories[Space::kFixpipe].bytes / sizeof(uint64_t);
  const size_t step = params.columns <= room ? room : room / 2;
  for (size_t column = 0; column < params.columns; column += step) {
    ResultParams part = params;
    part.columns = std::min(step, params.columns - column);
    View to = target, from = source;
    to.data += offset_of_column(target, params, column);
    from.data += column * params.source_stride * kSumBytes;
    order_pipes(Pipe::kFix, Pipe::kFix);
    stage_scales(core, call, scales, column, part.columns);
    order_pipes(Pipe::kFix, Pipe::kFix);
    issue_result(core, call, to, from, part);
  }
}

}  // namespace

void copy_result(const Call& call, const View& target, const View& source,
                 const ResultParams& params) {
  Core& core = enter(call);
  if (core.is_cube && check_result(core, call, target, source, params))
    issue_result(core, call, target, source, params);
}

void run_fixpipe(const Call& call, const View& target, const View& source, const View* scales,
                 const ResultParams& given, const NdMatrices& matrices, uint64_t scalar_scale) {
  Core& core = enter(call);
  if (!core.is_cube) return;
  ResultParams params = given;
  if (target.space == Space::kL1 && std::exchange(params.is_nd, false)) {
    core.report(Severity::kWarning, "invalid-argument", call,
                "Fixpipe writes NZ to L1 whatever its config says; give it CFG_NZ");
  }
  if (params.is_nd) set_nd_matrices(call, matrices);
  if (has_scalar_scale(params.mode)) set_scalar_scale(scalar_scale);
  if (!check_result(core, call, target, source, params)) return;
  if (scales != nullptr) {
    if (has_vector_scales(params.mode))
      return issue_with_scales(core, call, target, source, *scales, params);
    core.fail("invalid-argument", call,
              "Fixpipe with a cbufWorkspace writes nothing unless quantPre is VDEQF16, "
              "VQF322B8_PRE or VREQ8");
  }
  // CANN puts this barrier before each Fixpipe to GM.
  if (target.is_global()) order_pipes(Pipe::kFix, Pipe::kFix);
  issue_result(core, call, target, source, params);
}

}  // namespace comm_ops::sim
