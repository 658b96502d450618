// The 2D LoadData, LoadDataWithTranspose and Fill.
#include "cube/load_transposition.h"
#include "sim/cube_loads.h"

namespace comm_ops::sim {
namespace {

constexpr size_t kFractal = CubeLoad::kFractalBytes;
constexpr size_t kLargestFillCount = 32767;

// False if there is nothing to do.
bool check_run(const Call& call, const FractalRun& run, bool has_inner_gap) {
  const bool moves = run.repeats.given != 0;
  checked(call, "repeatTimes", run.repeats);
  checked(call, "startIndex", run.first, moves);
  checked(call, "srcStride", run.source_stride, run.repeats > 1);
  checked(call, "dstGap", run.target_gap, run.repeats > 1);
  checked(call, "dstFracGap", run.fractal_gap, moves && has_inner_gap);
  return run.repeats > 0;
}

// Moves units of so many fractals. A unit that is transposed is a square.
void load_units(CubeLoad& load, const FractalRun& run, size_t fractals, size_t element_bits,
                bool transposes) {
  const size_t unit = fractals * kFractal;
  const size_t step = run.source_stride.kept * (run.descends ? -1 : 1);
  for (size_t i = 0; i < run.repeats; ++i) load.fetch((run.first + i * step) * unit, unit);
  if (transposes) {
    // The two fractals of a square of 32-bit elements lie side by side. Others lie one on another.
    const bool is_side_by_side = element_bits == 32;
    const size_t rows = CubeLoad::kFractalRows * (is_side_by_side ? 1 : fractals);
    load.rearrange(run.repeats * unit, [&](uint8_t* to, const uint8_t* from) {
      for (size_t i = 0; i < run.repeats; ++i) {
        const StripMatrix square = {from + i * unit, rows, element_bits};
        for (size_t part = 0; part < fractals; ++part, to += kFractal) {
          square.transpose_into(to, is_side_by_side ? 8 * part : 0,
                                is_side_by_side ? 0 : 16 * part);
        }
      }
    });
  }
  for (size_t i = 0; i < run.repeats; ++i) {
    for (size_t part = 0; part < fractals; ++part) {
      load.store((i * (1 + run.target_gap) + part * (1 + run.fractal_gap)) * kFractal, kFractal);
    }
  }
  load.finish();
}

}  // namespace

void warn_of_ignored(const Call& call, const char* option) {
  Core& core = *running_core;
  if (!core.is_cube) return;
  core.report(Severity::kWarning, "invalid-argument", call,
              format("%s ignores %s between these memories, as CANN does", call.api, option));
}

void load_fractals(const Call& call, const View& target, const View& source, const FractalRun& run,
                   bool transposes) {
  Core& core = enter(call);
  if (!core.is_cube) return;
  const Pipe pipe =
      source.is_global()
          ? CubeLoad::pipe_between(core, call, target, source,
                                   {Space::kL1, Space::kL0a, Space::kL0b}, {Space::kGm})
          : CubeLoad::pipe_between(core, call, target, source, {Space::kL0a, Space::kL0b},
                                   {Space::kL1});
  if (!check_run(call, run, false)) return;
  if (transposes && (source.is_global() || source.element_bits == 4)) {
    warn_of_ignored(call, "ifTranspose");
    transposes = false;
  } else if (transposes && source.element_bits != 16) {
    core.trap("invalid-argument", call,
              format("%s transposes only 16-bit elements, and these have %d bits; use "
                     "LoadDataWithTranspose",
                     call.api, source.element_bits));
    transposes = false;
  }
  CubeLoad load(core, call, pipe, target, source);
  load_units(load, run, 1, source.element_bits, transposes);
}

void load_squares(const Call& call, const View& target, const View& source, const FractalRun& run) {
  Core& core = enter(call);
  if (!core.is_cube) return;
  const size_t bits = source.element_bits;
  const Pipe pipe =
      CubeLoad::pipe_between(core, call, target, source, {Space::kL0a, Space::kL0b}, {Space::kL1});
  if (bits == 4 && target.space == Space::kL0a) {
    core.fail("invalid-argument", call, format("%s takes int4b_t only into L0B", call.api));
  }
  const size_t fractals = bits == 16 ? 1 : bits == 4 ? 4 : 2;
  if (!check_run(call, run, fractals > 1)) return;
  CubeLoad load(core, call, pipe, target, source);
  load_units(load, run, fractals, bits, true);
}

void fill_blocks(const Call& call, const View& target, const Count& repeats, const Count& blocks,
                 const Count& gap, uint32_t pattern) {
  Core& core = enter(call);
  if (!core.is_cube) return;
  const bool in_l1 = target.space == Space::kL1;
  if (!in_l1 && target.space != Space::kL0a && target.space != Space::kL0b) {
    core.fail("invalid-argument", call,
              format("%s fills L1, L0A or L0B, and this tensor lies in %s", call.api,
                     name_of(target.space)));
  }
  checked(call, "repeatTimes", repeats, blocks.given != 0);
  checked(call, "blockNum", blocks, repeats.given != 0);
  checked(call, "dstGap", gap, repeats > 1);
  if (std::max<size_t>({repeats, blocks, gap}) > kLargestFillCount) {
    core.trap(
        "invalid-argument", call,
        format("repeatTimes, blockNum and dstGap are %ld, %ld and %ld; each may be at most 32767",
               repeats.kept, blocks.kept, gap.kept));
  }
  if (repeats * blocks == 0) return;
  const size_t unit = in_l1 ? kBlockBytes : kFractal;
  CubeLoad load(core, call, in_l1 ? Pipe::kMte2 : Pipe::kMte1, target, {});
  load.require_room((repeats * (blocks + gap) - gap) * unit);
  load.add_pattern(pattern, repeats * blocks * unit);
  for (size_t i = 0; i < repeats; ++i) load.store(i * (blocks + gap) * unit, blocks * unit);
  load.finish();
}

}  // namespace comm_ops::sim
