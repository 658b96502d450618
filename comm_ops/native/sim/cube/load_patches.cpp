// The 3D LoadData. It unfolds a feature map in L1 into a matrix, with a row for each place of the
// filter, and loads a part of that. With a filter of one point, the matrix is the map's NZ layout.
#include "cube/load_transposition.h"
#include "sim/cube_loads.h"

namespace comm_ops::sim {
namespace {

constexpr size_t kLargestMapSide = 32767;
constexpr size_t kLargestFilterStride = 63;
constexpr size_t kSmallestBoundary = 1024;

constexpr int64_t bits_at(uint64_t word, int first, int count) {
  return word >> first & ((uint64_t{1} << count) - 1);
}

// Across or down the feature map.
struct Axis {
  Axis(uint64_t map, uint64_t filter, int index, bool is_long)
      : size(bits_at(map, 16 * index, 16)),
        before(bits_at(map, 32 + 16 * index, 8)),
        after(bits_at(map, 40 + 16 * index, 8)),
        stride(bits_at(filter, 8 * index, 8)),
        points(bits_at(filter, 16 + 8 * index, 8) + 256 * is_long),
        dilation(bits_at(filter, 32 + 8 * index, 8)) {}

  int64_t places() const {
    const int64_t slack = before + size + after - (points - 1) * dilation - 1;
    // A stride of 0 is allowed, and means 1.
    return slack < 0 ? 0 : slack / std::max<int64_t>(stride, 1) + 1;
  }
  // Outside 0..size in the padding.
  int64_t position(int64_t place, int64_t point) const {
    return place * std::max<int64_t>(stride, 1) + point * dilation - before;
  }
  bool holds(int64_t position) const { return position >= 0 && position < size; }

  int64_t size, before, after, stride, points, dilation;
};

// The rows or the strips that are loaded: `count` from `first`, and again for each repeat.
struct Selection {
  size_t first, count, repeats, stride;

  size_t size() const { return count * repeats; }
  size_t operator[](size_t index) const { return first + index / count * stride + index % count; }
};

class Unfolding {
 public:
  Unfolding(const Core& core, const View& source, const Patches& patches, uint64_t map)
      : across(map, patches.filter, 0, patches.is_wide),
        down(map, patches.filter, 1, patches.is_tall),
        strip_columns(kBlockBytes * 8 / source.element_bits),
        channel_strips_(patches.channels / strip_columns),
        padding_(source.element_bits == 32 ? core.load.padding
                                           : (core.load.padding & 0xffff) * 0x10001),
        start_(source.data - core.memories[Space::kL1].data),
        boundary_(core.load.boundary) {}

  // Fetches those rows of one strip of the matrix. What lies outside the matrix is garbage.
  void fetch_strip(CubeLoad& load, size_t strip, const Selection& rows) const {
    const size_t points = across.points * down.points;
    if (strip >= channel_strips_ * points) return load.add_garbage(rows.size() * kBlockBytes);
    const int64_t width = across.places();
    const int64_t height = down.places();
    const int64_t point_across = strip % across.points;
    const int64_t point_down = strip % points / across.points;
    const size_t plane = strip / points * down.size * across.size;
    for (size_t repeat = 0; repeat < rows.repeats; ++repeat) {
      const size_t first = rows[repeat * rows.count];
      int64_t place_across = first % width;
      int64_t place_down = first / width;
      for (size_t row = 0; row < rows.count; ++row) {
        const int64_t x = across.position(place_across, point_across);
        const int64_t y = down.position(place_down, point_down);
        if (place_down >= height) {
          load.add_garbage(kBlockBytes);
        } else if (across.holds(x) && down.holds(y)) {
          load.fetch(wrapped((plane + y * across.size + x) * kBlockBytes), kBlockBytes);
        } else {
          load.add_pattern(padding_, kBlockBytes);
        }
        if (++place_across == width) place_across = 0, ++place_down;
      }
    }
  }

  const Axis across;
  const Axis down;
  const size_t strip_columns;

 private:
  size_t wrapped(size_t offset) const {
    return boundary_ != 0 && start_ + offset >= boundary_ ? offset - boundary_ : offset;
  }

  const size_t channel_strips_;
  const uint32_t padding_;
  const size_t start_;
  const size_t boundary_;
};

uint64_t map_of(Core& core, const Call& call, const Patches& patches) {
  if (const auto map = core.load.feature_maps[patches.uses_right_map]) return *map;
  core.fail(
      "invalid-argument", call,
      format("%s needs the size of its source, which nothing has set; call SetFmatrix with %s",
             call.api,
             patches.uses_right_map ? "FMATRIX_RIGHT, since fMatrixCtrl is true" : "FMATRIX_LEFT"));
}

void check_patches(Core& core, const Call& call, const Patches& patches, const Unfolding& matrix) {
  const size_t width = matrix.strip_columns;
  const Axis& across = matrix.across;
  const Axis& down = matrix.down;
  if (patches.channels % width != 0) {
    core.fail(
        "unsupported", call,
        format("channelSize is %ld, which is no multiple of %zu. That packs the last channels "
               "for a convolution, which the simulator does not support; for a matrix, round "
               "it up",
               patches.channels.kept, width));
  }
  if (size_t(std::max(across.stride, down.stride)) > kLargestFilterStride ||
      size_t(std::max({across.size, down.size, patches.first_row.kept})) > kLargestMapSide) {
    core.trap("invalid-argument", call,
              format("%s takes strides up to 63, and l1H, l1W and mStartPt up to 32767; they are "
                     "%ld and %ld, and %ld, %ld and %ld",
                     call.api, down.stride, across.stride, down.size, across.size,
                     patches.first_row.kept));
  }
  if (across.places() * down.places() == 0) {
    core.fail("invalid-argument", call,
              format("the filter of %ld x %ld does not fit on the feature map of %ld x %ld",
                     down.points, across.points, down.size, across.size));
  }
  if (patches.first_column % width != 0) {
    core.trap("misaligned", call,
              format("kStartPt is %ld, which is inside a fractal; it must be a multiple of %zu",
                     patches.first_column.kept, width));
  }
}

// From strips that have a multiple of 16 rows. Returns the bytes of the result.
size_t make_fractals(CubeLoad& load, size_t strips, size_t rows, size_t used_rows,
                     size_t element_bits, Space target, bool transposes) {
  constexpr size_t kBytes = CubeLoad::kFractalBytes;
  constexpr size_t kRows = CubeLoad::kFractalRows;
  const size_t width = kBlockBytes * 8 / element_bits;
  if (!transposes) {
    load.rearrange(strips * rows * kBlockBytes, [&](uint8_t* to, const uint8_t* from) {
      for (size_t row = 0; row < rows; row += kRows) {
        for (size_t strip = 0; strip < strips; ++strip, to += kBytes) {
          std::memcpy(to, from + (strip * rows + row) * kBlockBytes, kBytes);
        }
      }
    });
    return strips * rows * kBlockBytes;
  }
  // The rows are now K. L0A has all of K together, and L0B all of N.
  const bool is_left = target == Space::kL0a;
  const size_t along_k = (is_left ? rows : round_up(used_rows, width)) / width;
  const size_t along_other = strips * width / kRows;
  load.rearrange(along_k * along_other * kBytes, [&](uint8_t* to, const uint8_t* from) {
    const StripMatrix matrix = {from, rows, element_bits};
    for (size_t k = 0; k < along_k; ++k) {
      for (size_t other = 0; other < along_other; ++other) {
        const size_t index = is_left ? other * along_k + k : k * along_other + other;
        matrix.transpose_into(to + index * kBytes, k * width, other * kRows);
      }
    }
  });
  return along_k * along_other * kBytes;
}

}  // namespace

void set_load_register(const Call& call, LoadRegister name, uint64_t bits) {
  Core& core = enter(call);
  if (!core.is_cube) return;
  LoadRegisters& registers = core.load;
  switch (name) {
    case LoadRegister::kLeftMap:
    case LoadRegister::kRightMap:
      registers.feature_maps[name == LoadRegister::kRightMap] = bits;
      return;
    case LoadRegister::kPadding:
      registers.padding = bits;
      return;
    case LoadRegister::kRepeat:
      registers.repeat = bits;
      return;
    case LoadRegister::kBoundary:
      if (bits != 0 && bits < kSmallestBoundary) {
        core.trap("invalid-argument", call,
                  format("the boundary is %lu bytes; it must be 0 or at least 1024", bits));
      }
      registers.boundary = bits;
  }
}

void set_feature_map(const Call& call, LoadRegister name, const Count& height, const Count& width,
                     const uint8_t* paddings) {
  if (!running_core->is_cube) return;
  uint32_t packed;
  std::memcpy(&packed, paddings, sizeof packed);
  set_load_register(
      call, name,
      checked(call, "l1W", width) | checked(call, "l1H", height) << 16 | uint64_t{packed} << 32);
}

void load_patches(const Call& call, const View& target, const View& source,
                  const Patches& patches) {
  Core& core = enter(call);
  if (!core.is_cube) return;
  const Pipe pipe =
      CubeLoad::pipe_between(core, call, target, source, {Space::kL0a, Space::kL0b}, {Space::kL1});
  const size_t bits = source.element_bits;
  const bool transposes = patches.transposes || target.space == Space::kL0b;
  if (transposes && bits < 16) {
    core.fail("invalid-argument", call,
              format("the 3D %s transposes, as it always does into L0B, only elements of 16 or 32 "
                     "bits; use LoadDataWithTranspose",
                     call.api));
  }
  checked(call, "channelSize", patches.channels);
  checked(call, "kExtension", patches.columns);
  checked(call, "mExtension", patches.rows);
  checked(call, "kStartPt", patches.first_column);
  checked(call, "mStartPt", patches.first_row);
  const Unfolding matrix(core, source, patches, map_of(core, call, patches));
  const size_t repeats = bits_at(core.load.repeat, 16, 8);
  if (std::min<size_t>({repeats, patches.channels, patches.columns, patches.rows}) == 0 ||
      std::min({matrix.across.size, matrix.down.size, matrix.across.points, matrix.down.points}) ==
          0) {
    return;
  }
  check_patches(core, call, patches, matrix);

  const size_t width = matrix.strip_columns;
  const size_t stride = bits_at(core.load.repeat, 0, 16);
  const bool repeats_across = bits_at(core.load.repeat, 24, 1);
  const Selection strips = {patches.first_column / width, round_up(patches.columns, width) / width,
                            repeats_across ? repeats : 1, stride};
  const Selection rows = {patches.first_row, patches.rows, repeats_across ? 1 : repeats,
                          stride * CubeLoad::kFractalRows};
  const size_t whole_rows = round_up(rows.size(), CubeLoad::kFractalRows);
  // A transposed fractal takes 16 columns, which is two strips of 32-bit elements.
  const size_t whole_strips = round_up(strips.size(), transposes && bits == 32 ? 2 : 1);

  CubeLoad load(core, call, pipe, target, source);
  load.require_room(strips.size() * rows.size() * kBlockBytes);
  for (size_t index = 0; index < strips.size(); ++index) {
    matrix.fetch_strip(load, strips[index], rows);
    load.add_garbage((whole_rows - rows.size()) * kBlockBytes);
  }
  load.add_garbage((whole_strips - strips.size()) * whole_rows * kBlockBytes);
  load.store(0, make_fractals(load, whole_strips, whole_rows, rows.size(), bits, target.space,
                              transposes));
  load.finish();
}

}  // namespace comm_ops::sim
