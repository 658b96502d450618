// Counts that do not fit, modes that are left set, and scratch that is too small or in use. The
// variant is a number for the call, or else 0 for the correct twin.
#include "bench.h"

// Room for 512 repeats of floats, which all hold 1.
struct Tile {
  Tile() {
    Duplicate(a, 1.f, 32768);
    Duplicate(b, 1.f, 1024);
    PipeBarrier<PIPE_ALL>();
  }
  void store(GM_ADDR out, const LocalTensor<float>& values) {
    PipeBarrier<PIPE_ALL>();
    DataCopy(global<float>(out), values, 8);
  }

  TPipe pipe;
  LocalTensor<float> a = local<float>(pipe, 32768), b = local<float>(pipe, 1024);
  LocalTensor<float> small = local<float>(pipe, 8);
};

#define ON_TILE(name, ...)                             \
  KERNEL(name) {                                       \
    Tile tile;                                         \
    [[maybe_unused]] auto a = tile.a, b = tile.b;      \
    [[maybe_unused]] auto small = tile.small;          \
    [[maybe_unused]] const auto gm = global<float>(x); \
    [[maybe_unused]] const int n = variant;            \
    __VA_ARGS__;                                       \
  }
#define AS(T, tensor) tensor.ReinterpretCast<T>()

// clang-format off
ON_TILE(repeats, Muls(a, a, -1.f, 64, n, {1, 1, 8, 8}); tile.store(out, a[64 * 40]))  // <repeats>
ON_TILE(binary_stride, Add(a, b, b, 64, 2, {1, 1, 1, n, 8, 8}))  // <binary_stride>
ON_TILE(assigned_stride, UnaryRepeatParams p; p.srcRepStride = n; Abs(b, a, 64, 2, p))  // <assigned_stride>
ON_TILE(added_stride, UnaryRepeatParams p; p.srcRepStride += n - 8; Abs(b, a, 64, 2, p))  // <added_stride>
ON_TILE(block_stride, Add(b, a, a, 16, 1, {1, n, 1, 8, 8, 8}))  // <block_stride>
ON_TILE(reduce_repeats, WholeReduceSum(b, a, 64, n, 1, 1, 8))  // <reduce_repeats>
ON_TILE(broadcast_repeats, Brcb(a, a[16384], n, {1, 8}))  // <broadcast_repeats>
ON_TILE(sort_repeats, Sort32(a, a[16384], AS(uint32_t, a[16384]), n))  // <sort_repeats>
ON_TILE(gather_stride, uint64_t kept; GatherMask(b, a, 1, false, 0, {n, 1, 8, 0}, kept))  // <gather_stride>
ON_TILE(builtin_repeats, vabs((float*)a.GetPhyAddr(), (float*)a.GetPhyAddr(), n, 1, 1, 8, 8))  // <builtin_repeats>
ON_TILE(padding, DataCopyPad(a, gm, {1, 4, 0, 0, 0}, {true, 0, n == 255 ? 1 : n, 0}))  // <padding>
ON_TILE(queue_buffers, TQue<TPosition::VECIN, 1> q; tile.pipe.InitBuffer(q, n == 255 ? 2 : n, 32))  // <queue_buffers>

ON_TILE(copy_length, DataCopyPad(a, gm, DataCopyParams(1, n, 0, 0), {}))  // <copy_length>
ON_TILE(copied_params, DataCopyParams p, q; p.blockLen = n; q = p; DataCopyPad(a, gm, q, {}))  // <copied_params>
ON_TILE(copy_count, DataCopyExtParams p(1, 4, 0, 0, 0); p.blockCount = n; DataCopyPad(a, gm, p, {}))  // <copy_count>
ON_TILE(copy_gap, DataCopyParams p{2, 1, 0, 0}; p.dstGap = n; DataCopy(a, gm, p))  // <copy_gap>
ON_TILE(strip_rows, DataCopy(a, gm, Nd2NzParams(1, 2, 16, 0, n, 4, 2, 0)))  // <strip_rows>
ON_TILE(list_length, MrgSort4Info p; p.validBit = 3; p.elementLengths[0] = 1; p.elementLengths[1] = n; MrgSort(a[8192], {b, a, a, a}, p))  // <list_length>
ON_TILE(filled_columns, PadTiling t; t.srcHeight = 1; t.srcWidth = 4096; t.srcOriWidth = 8; Pad(a[8192], a, {0, n, 0}, t))  // <filled_columns>
ON_TILE(dropped_columns, UnPadTiling t; t.srcHeight = 1; t.srcWidth = 4096; UnPad(a[8192], a, {0, n}, t))  // <dropped_columns>

ON_TILE(unused_gap, DataCopy(a, gm, {1, 1, -n, 0}))
ON_TILE(unused_repeat_stride, Abs(b, a, 64, 1, {1, 1, n, 8}))
ON_TILE(unused_block_stride, Add(b, a, a, 8, 1, {1, n, 1, 8, 8, 8}))
ON_TILE(unused_repeats, SetMaskCount(); SetVectorMask<float>(0, 9); Abs<float, false>(b, a, MASK_PLACEHOLDER, n, {});
        SetMaskNorm(); ResetMask())
ON_TILE(replaced_field, DataCopyParams p(1, 70000, 0, 0), q = p; p.blockLen = 1; uint16_t& length = q.blockLen; length = 1;
        DataCopy(a, gm, p); DataCopy(b, gm, q))
ON_TILE(cast_repeats, Abs(a[n], a[n], 64, static_cast<uint8_t>(512), {}))
ON_TILE(cast_length, DataCopyPad(a[n], gm, {1, static_cast<uint16_t>(65536), 0, 0}, DataCopyPadParams()))
ON_TILE(copy_stride, Copy(a, a[64], 8, 2, {1, 1, 8, uint16_t(n)}))

ON_TILE(atomic_add, SetAtomicAdd<float>(); if (!n) SetAtomicNone())  // <atomic_add>
ON_TILE(atomic_max, SetAtomicMax<half>(); if (!n) InitSocState())  // <atomic_max>
ON_TILE(atomic_by_pointer, void (*set)() = SetAtomicMin<float>; set(); if (!n) SetAtomicNone())  // <atomic_by_pointer>
ON_TILE(atomic_type, SetAtomicType<half>(); if (!n) tile.pipe.Reset())  // <atomic_type>
ON_TILE(counter_mode, SetMaskCount(); if (!n) SetMaskNorm())  // <counter_mode>
ON_TILE(builtin_counter_mode, set_mask_count(); if (!n) Abs(b, b, 8))  // <builtin_counter_mode>
ON_TILE(vector_mask, SetVectorMask<float>(5); if (!n) ResetMask())  // <vector_mask>
ON_TILE(mask_of_a_call, SetVectorMask<float>(0, 3); if (!n) Abs(b, b, 5, 1, {}))  // <mask_of_a_call>
ON_TILE(saturation, SetCtrlSpr<48, 48>(0); tile.pipe.Reset(); if (!n) SetCtrlSpr<48, 48>(1))  // <saturation>
ON_TILE(wrapping, SetSaturationFlag<SaturationMode::CAST>(!n))  // <wrapping>
ON_TILE(atomic_after_reset, SetAtomicAdd<float>(); if (n) tile.pipe.Reset(); tile.store(out, b); SetAtomicNone())
ON_TILE(atomic_fill, SetAtomicAdd<float>(); InitOutput(global<float>(out), 8, 2.f); SetAtomicNone())
ON_TILE(scale_never_set, if (!n) SetDeqScale(half(1)); Cast(AS(half, b), AS(int32_t, a), RoundMode::CAST_NONE, 8))

ON_TILE(max_scratch, ReduceMax(b, a, small, n ? 320 : 319))  // <max_scratch>
ON_TILE(index_scratch, ReduceMin(b, a, small, 128, n != 0))  // <index_scratch>
ON_TILE(sum_scratch, ReduceSum(b, a, small, 64, 8 + n, 8))  // <sum_scratch>
ON_TILE(image_scratch, Transpose(b, a, AS(uint8_t, (n ? small : a[1024])), {1, 2, 4, 4, TransposeType::TRANSPOSE_NCHW2NHWC}))  // <image_scratch>
ON_TILE(flag_scratch, const auto zeros = global<int32_t>(y); IBSet(zeros, AS(int32_t, small[8 * n]), 0, 0); IBWait(zeros, AS(int32_t, b), 0, 0))  // <flag_scratch>
ON_TILE(fill_scratch, local<uint8_t>(tile.pipe, 61248 + 32 * n); InitOutput(global<float>(out), 8, 0.f))  // <fill_scratch>

ON_TILE(max_on_live, ReduceMax(small, a, n ? b : a, 512); tile.store(out, b))  // <max_on_live>
ON_TILE(barrier_on_live, SyncAll(global<int32_t>(y), AS(int32_t, (n ? b : a))); tile.store(out, b))  // <barrier_on_live>
ON_TILE(turns_on_live, const auto turns = AS(int32_t, (n ? b : a)); InitDetermineComputeWorkspace(global<int32_t>(y), turns); WaitPreBlock(global<int32_t>(y), turns); tile.store(out, b))  // <turns_on_live>
ON_TILE(fill_on_live, LocalTensor<float> placed(TPosition::VECCALC, 135200 + (n ? 8128 : 8160), 8); Duplicate(placed, 1.f, 8); InitOutput(global<float>(workspace), 8, 0.f); tile.store(out, placed))  // <fill_on_live>
#define AT_THE_END LocalTensor<float> last(TPosition::VECCALC, 184 * 1024 - (n ? 0 : 32), 8); Duplicate(last, 1.f, 8)
ON_TILE(select_on_live, AT_THE_END; Select(b, AS(uint8_t, a), a, 0.f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64); tile.store(out, last))  // <select_on_live>
ON_TILE(sum_on_live, AT_THE_END; SetDeqScale(half(1)); AddDeqRelu(AS(half, b), AS(int32_t, a), AS(int32_t, a), 64); tile.store(out, last))  // <sum_on_live>

ON_TILE(select_on_source, AT_THE_END; Select(b, AS(uint8_t, a), a, last, SELMODE::VSEL_TENSOR_TENSOR_MODE, 8))  // <select_on_source>
ON_TILE(max_on_source, ReduceMax(b, a, a[64 * n], 512))  // <max_on_source>
ON_TILE(image_on_source, Transpose(b, a, AS(uint8_t, a[n ? 24 : 32]), {1, 2, 4, 4, TransposeType::TRANSPOSE_NCHW2NHWC}))  // <image_on_source>
ON_TILE(gelu_on_source, Gelu(b, a, AS(uint8_t, a[n ? 0 : 64]), 64))  // <gelu_on_source>
ON_TILE(sigmoid_on_source, Sigmoid(b, a, AS(uint8_t, a[n]), 64))
ON_TILE(counters_on_live, DataCopy(global<float>(out), b, 8); SyncAll(global<int32_t>(out), AS(int32_t, a)))

ON_TILE(long_mask, Duplicate(b, 2.f, n, 1, 1, 8); tile.store(out, b[64]))
ON_TILE(nothing_misaligned, Abs(b[1], a, 0); Abs(b[1], b, 64, 0, {}); DataCopy(b[1], gm, {0, 1, 0, 0}))
ON_TILE(long_flag_id, CrossCoreSetFlag<0, PIPE_MTE3>(17); CrossCoreWaitFlag(1))
ON_TILE(sine, Duplicate(a, float(n), 8); Sin(b, a, 8))  // <sine>
ON_TILE(arc_sine, Duplicate(a, float(n), 8); Asin(b, a, 8))
// clang-format on

KERNEL(transfer_repeats) {
  Connection hccl(6);
  hccl.Wait(hccl.AllGather<true>(x, out, 8, HCCL_DATA_TYPE_INT32, 0, variant));  // <hccl>
  hccl.Finalize();
}

// What kernels do with the fields of parameter structures.
KERNEL(fields_as_numbers) {
  constexpr TransposeParamsExt kShape(1, 2, 3, 4, TransposeType::TRANSPOSE_NCHW2NHWC);
  static_assert(kShape.cSize * kShape.hSize == 6);
  DataCopyParams p = {2, 300, 0, 0};
  const GlobalTensor<int32_t> results = global<int32_t>(out);
  uint16_t* const gap = &p.srcStride;
  *gap = 7;
  p.blockLen /= p.blockCount++;
  p.dstStride = 65536 + 9;
  const int32_t numbers[] = {p.blockLen, variant ? 0 : p.blockCount, p.srcGap, p.dstGap - 10,
                             int32_t(static_cast<float>(p.blockLen) / 4)};
  for (int i = 0; i < 5; ++i) results.SetValue(i, numbers[i]);
  DataCacheCleanAndInvalid<int32_t, CacheLine::ENTIRE_DATA_CACHE>(results);
  printf("%d of %u\n", p.blockCount, p.blockLen);
}
