// Ways on which the sanitizer cannot follow garbage. Variant 1 sends garbage along each, and
// variant 0 values.
#include "bench.h"

constexpr int kCount = 128;

// A line that gets values for one half of a tile, and nothing but unwritten bytes for the other.
struct Tile {
  explicit Tile(int variant) {
    const LocalTensor<float> loaded = local<float>(pipe, 2 * kCount);
    const LocalTensor<float> sums = local<float>(pipe, 2 * kCount);
    Duplicate(loaded, 1, kCount);
    Duplicate(ones, 1, kCount);
    Duplicate(bits.ReinterpretCast<uint16_t>(), 0xffff, 16);
    for (int at = 0; at < 2 * kCount; at += kCount) {
      Adds(sums[at], loaded[at], 1, kCount);  // <adds>
    }
    half_used = sums[variant * kCount];
  }

  void send(GM_ADDR to) {
    sync<HardEvent::V_MTE3>();
    DataCopy(global<float>(to), half_used, kCount);
    PipeBarrier<PIPE_ALL>();
  }

  TPipe pipe;
  LocalTensor<float> ones = local<float>(pipe, kCount), result = local<float>(pipe, 2 * kCount);
  LocalTensor<uint8_t> bits = local<uint8_t>(pipe, 32);
  LocalTensor<float> half_used;
};

KERNEL(selected) {
  Tile tile(variant);
  Select(tile.result, tile.bits, tile.half_used, tile.ones, SELMODE::VSEL_TENSOR_TENSOR_MODE,
         kCount);
}

// The padding of another line, which is no fault, ends up as the origin of the same elements.
KERNEL(mixed_with_padding) {
  Tile tile(variant);
  const LocalTensor<float> tail = local<float>(tile.pipe, kCount);
  Duplicate(tail, 1, 8);
  Muls(tail, tail, 2, kCount);
  Add(tail, tile.half_used, tail, kCount);
  Select(tile.result, tile.bits, tail[8], tile.ones, SELMODE::VSEL_TENSOR_TENSOR_MODE, 64);
}

KERNEL(compared) {
  Tile tile(variant);
  Compare(tile.bits, tile.half_used, tile.ones, CMPMODE::LT, kCount);
}

KERNEL(in_the_mask_register) {
  Tile tile(variant);
  SetCmpMask(tile.half_used);
}

KERNEL(in_a_result_register) {
  Tile tile(variant);
  WholeReduceMax(tile.result, tile.half_used, 64, 1, 1, 1, 8);
  float value, index;
  GetReduceMaxMinCount(value, index);
}

KERNEL(gathered) {
  Tile tile(variant);
  uint64_t kept;
  GatherMask(tile.result, tile.half_used, 1, false, 0, {1, 1, 8, 0}, kept);
}

KERNEL(transposed) {
  Tile tile(variant);
  Transpose(tile.result.ReinterpretCast<half>(), tile.half_used.ReinterpretCast<half>());
}

KERNEL(sorted_as_indices) {
  Tile tile(variant);
  Sort32(tile.result, tile.ones, tile.half_used.ReinterpretCast<uint32_t>(), 1);
}

KERNEL(in_a_window) {
  Connection hccl;
  Tile(variant).send(hccl.GetWindowsInAddr(1 - hccl.GetRankId()));
  hccl.Finalize();
}

KERNEL(sent_by_hccl) {
  Connection hccl(2);
  Tile(variant).send(workspace);
  hccl.Wait(hccl.AllReduce<true>(workspace, workspace + 4 * kCount, kCount, HCCL_DATA_TYPE_FP32,
                                 HCCL_REDUCE_SUM));
  hccl.Finalize();
}

// These are followed, and nothing uses the results.
KERNEL(dropped) {
  Tile tile(variant);
  WholeReduceMax(tile.result, tile.half_used, 64, 1, 1, 1, 8);
  Sigmoid(tile.result, tile.half_used, kCount);
  tile.send(workspace);
}
