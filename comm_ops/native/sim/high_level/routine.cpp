#include "high_level/routine.h"

#include <cstdarg>

#include "core/scratch_space.h"

namespace comm_ops::sim {
namespace {

// CANN's versions have barriers between their steps, and most have one at each end.
Core& enter_after_barrier(const Call& call) {
  Core& core = enter(call);
  order_pipes(Pipe::kV, Pipe::kV);
  return core;
}

ElementType integer_like(const View& view) {
  if (view.type < ElementType::kHalf) return view.type;
  return static_cast<ElementType>(2 * __builtin_ctz(view.element_bytes) + 1);
}

Grid joined(const Grid& grid) {
  return grid.length == grid.pitch ? flat(size_t{grid.rows} * grid.length) : grid;
}

}  // namespace

Routine::Routine(const Call& call)
    : core(enter_after_barrier(call)), call(call), instruction_(core, call, Pipe::kV) {}

Routine::~Routine() {
  overwrite_pending();
  check_overlap();
  order_pipes(Pipe::kV, Pipe::kV);
  // CANN's versions work in counter mode, and leave the mask as a kernel first finds it.
  core.vector.reset_mask();
}

void Routine::require(bool condition, const char* format, ...) {
  if (condition) return;
  char message[256];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  core.fail("invalid-argument", call, std::string(call.api) + ": " + message);
}

void Routine::require_apart(const View& target, const View& source, size_t bytes) {
  if (static_cast<size_t>(std::abs(target.data - source.data)) >= bytes) return;
  core.report(Severity::kError, "overlap", call,
              format("the destination of %s overlaps a source, which a chip would overwrite "
                     "before it has finished reading it",
                     call.api));
}

int Routine::note_operand(const View& view, const Grid& grid, const char* role) {
  instruction_.require_aligned(view, role);
  const size_t elements = size_t{grid.rows - 1} * grid.pitch + grid.length;
  operands_.push_back({view, 0, elements * view.element_bytes});
  return std::min<int>(operands_.size() - 1, 2);
}

uint32_t Routine::number_origin(const Call& origin) {
  for (size_t i = 0; i < origins_.size(); ++i) {
    if (origins_[i].api == origin.api && origins_[i].site.line == origin.site.line) return i + 1;
  }
  origins_.push_back(origin);
  return origins_.size();
}

template <class Number>
std::vector<Traced<Number>> Routine::load_as(const View& view, ElementType type, const Grid& grid) {
  if (grid.rows == 0 || grid.length == 0) return {};
  const int operand = note_operand(view, grid, "source");
  // Before any memory is taken for it, since a wrong size may be huge.
  instruction_.reach(view, 0, operands_.back().bytes, AccessKind::kRead);
  std::vector<Traced<Number>> values;
  values.reserve(size_t{grid.rows} * grid.length);
  std::vector<Number> row(grid.length);
  for (size_t i = 0; i < grid.rows; ++i) {
    const size_t offset = i * grid.pitch * view.element_bytes;
    instruction_.read(view, offset, row.size() * view.element_bytes, operand);
    widen(row.data(), view.data + offset, type, row.size());
    values.insert(values.end(), row.begin(), row.end());
    for (const auto& [first, end, origin] : instruction_.flow.garbage) {
      const uint32_t number = number_origin(origin);
      for (size_t j = first; j < std::min(end, row.size()); ++j) {
        values[i * row.size() + j].garbage = number;
      }
    }
    instruction_.flow.garbage.clear();
  }
  return values;
}

template <class Number>
void Routine::store_as(const View& view, ElementType type, const Grid& grid,
                       const Traced<Number>* values) {
  overwrite_pending();
  if (grid.rows == 0 || grid.length == 0) return;
  note_operand(view, grid, "destination");
  std::vector<Number> row(grid.length);
  auto& garbage = instruction_.flow.garbage;
  for (size_t i = 0; i < grid.rows; ++i, values += row.size()) {
    for (size_t j = 0; j < row.size(); ++j) {
      row[j] = values[j].value;
      if (values[j].garbage == 0) continue;
      if (j > 0 && values[j - 1].garbage == values[j].garbage) {
        ++garbage.back().end;
      } else {
        garbage.push_back({j, j + 1, origins_[values[j].garbage - 1]});
      }
    }
    const size_t offset = i * grid.pitch * view.element_bytes;
    instruction_.write(view, offset, row.size() * view.element_bytes);
    instruction_.flow.forget();
    narrow(view.data + offset, type, row.data(), row.size());
  }
}

Words Routine::load_words(const View& view, const Grid& grid) {
  return load_as<int64_t>(view, integer_like(view), joined(grid));
}

void Routine::store_words(const View& view, const Grid& grid, const Words& values) {
  store_as(view, integer_like(view), joined(grid), values.data());
}

Reals Routine::load(const View& view, const Grid& grid) {
  if (is_floating(view.type)) return load_as<float>(view, view.type, joined(grid));
  Reals values;
  for (const Word& word : load_words(view, grid)) values.emplace_back(word.value, word.garbage);
  return values;
}

void Routine::store(const View& view, const Grid& grid, const Reals& values) {
  if (is_floating(view.type)) return store_as(view, view.type, joined(grid), values.data());
  Words words;
  for (const Real& real : values) words.emplace_back(std::llrint(real.value), real.garbage);
  store_words(view, grid, words);
}

void Routine::store_spread(const View& view, uint32_t width, const Reals& values) {
  Reals spread;
  for (const Real& value : values) spread.insert(spread.end(), width, value);
  store(view, flat(spread.size()), spread);
}

bool Routine::locate(Scratch& scratch) {
  // That chip keeps most intermediate values in registers.
  if (core.machine->is_a5()) return false;
  if (scratch.is_given) return true;
  if (core.pipe == nullptr) {
    core.report(Severity::kWarning, "scratch-too-small", call,
                format("%s takes the UB that the TPipe leaves free, but there is no TPipe; give it "
                       "a scratch buffer",
                       call.api));
    return false;
  }
  const FreeUb free = free_ub_of(core);
  scratch.view.data = core.ub + free.address;
  scratch.view.type = ElementType::kUint8;
  scratch.view.element_bytes = 1;
  scratch.bytes = free.bytes;
  return true;
}

size_t Routine::size_of_scratch(const Scratch& scratch) {
  Scratch located = scratch;
  return locate(located) ? located.bytes : core.ub_bytes;
}

void Routine::report_too_small(const Scratch& scratch, size_t needed, size_t present) {
  sim::report_too_small(core, call, scratch.view, needed, present, scratch.is_given);
}

void Routine::use_scratch(const Scratch& given, size_t bytes) {
  Scratch scratch = given;
  if (bytes == 0 || !locate(scratch)) return;
  size_t room = scratch.bytes;
  if (const LocalBuffer* buffer = scratch.view.buffer) {
    room = std::max<ptrdiff_t>(buffer->data + buffer->bytes - scratch.view.data, 0);
  } else if (scratch.is_given && scratch.view.data != nullptr && scratch.bytes == 0) {
    room = bytes;  // placed by a bare address, so its end is not known
  }
  if (bytes > room) return report_too_small(scratch, bytes, room);
  scratch_.push_back({scratch.view, 0, bytes});
}

void Routine::use_scratch_units(const Scratch& given, size_t unit, size_t most, size_t fixed) {
  Scratch scratch = given;
  if (unit == 0 || most == 0 || !locate(scratch)) return;
  if (scratch.bytes < fixed + unit) return report_too_small(scratch, fixed + unit, scratch.bytes);
  use_scratch(given, fixed + std::min((scratch.bytes - fixed) / unit, most) * unit);
}

void Routine::use_scratch_slices(const Scratch& given, const Slicing& slicing, size_t count) {
  Scratch scratch = given;
  if (slicing.slices == 0 || count == 0 || !locate(scratch)) return;
  const size_t step = size_t{slicing.granule} * slicing.element_bytes;
  const size_t least = slicing.reserved + slicing.slices * step;
  if (scratch.bytes < least) return report_too_small(scratch, least, scratch.bytes);
  size_t slice = (scratch.bytes - slicing.reserved) / slicing.slices / step * step;
  const size_t wanted = count * slicing.element_bytes;
  if (slicing.is_packed) slice = std::min(slice, round_up(wanted, step));
  for (size_t i = 0; i < slicing.slices - slicing.unused; ++i) {
    scratch_.push_back({scratch.view, i * slice, std::min(slice, wanted)});
  }
}

void Routine::let_scratch_be_last_operand() {
  if (!operands_.empty()) operands_.back().may_be_scratch = true;
}

void Routine::reuse(const View& source, size_t bytes) {
  if (bytes > 0) scratch_.push_back({source, 0, bytes, true});
}

void Routine::overwrite_pending() {
  for (; overwritten_ < scratch_.size(); ++overwritten_) {
    const Stretch& stretch = scratch_[overwritten_];
    instruction_.require_aligned(stretch.view, "scratch buffer");
    spoil(instruction_, stretch.view, stretch.offset, stretch.bytes);
  }
}

void Routine::check_overlap() {
  for (const Stretch& scratch : scratch_) {
    const uint8_t* begin = scratch.view.data + scratch.offset;
    for (const Stretch& operand : operands_) {
      if (scratch.may_be_operand ||
          !overlap(begin, scratch.bytes, operand.view.data, operand.bytes))
        continue;
      if (!operand.may_be_scratch || begin != operand.view.data)
        return report_scratch_on_operand(core, call);
      core.report(Severity::kWarning, "overlap", call,
                  format("the scratch space of %s is one of its operands. The documents forbid "
                         "that, though the order of CANN's steps keeps the result right",
                         call.api));
    }
  }
}

void overwrite_scratch(const Call& call, const Scratch& scratch, size_t bytes) {
  if (this_core().is_cube) return;
  const VectorRegisters kept = running_core->vector;
  Routine(call).use_scratch(scratch, bytes);
  running_core->vector = kept;
}

}  // namespace comm_ops::sim
