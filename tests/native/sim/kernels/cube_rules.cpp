// Mistakes around Mmad and Fixpipe. Variant 0 of each kernel is right, and variant 1 is not.
#include "bench.h"

template <class T>
LocalTensor<T> at(TPosition position, uint32_t address = 0) {
  return LocalTensor<T>(position, address, 0);
}

// Loads a 32 × 32 A and B, each of `fractals` fractals, and describes their product.
struct Tile {
  Tile(GM_ADDR x, GM_ADDR out, bool waits = true, int fractals = 4) : result(global<float>(out)) {
    DataCopy(l1, global<half>(x), 1024);
    sync<HardEvent::MTE2_MTE1>();
    LoadData(a, l1, LoadData2dParams(0, fractals, 1, 0, 0, false, 0));
    LoadData(b, l1, LoadData2dParams(0, fractals, 1, 0, 0, false, 0));
    if (waits) sync<HardEvent::MTE1_M>();
  }
  void multiply() {
    Mmad(c, a, b, product);
    sync<HardEvent::M_FIX>();
  }
  void store() { Fixpipe(result, c, rows); }

  LocalTensor<half> l1 = at<half>(TPosition::A1);
  LocalTensor<half> a = at<half>(TPosition::A2), b = at<half>(TPosition::B2);
  LocalTensor<float> c = at<float>(TPosition::CO1);
  GlobalTensor<float> result;
  MmadParams product = {32, 32, 32, 0, false, true};
  FixpipeParamsV220 rows = {32, 32, 32, 32, false};
};

// `change` spoils the Tile `t` in variant 1.
#define BAD_PRODUCT(name, change)   \
  KERNEL(name) {                    \
    Tile t(x, out);                 \
    if (variant) change;            \
    Mmad(t.c, t.a, t.b, t.product); \
  }
#define BAD_STORE(name, config, change)                   \
  KERNEL(name) {                                          \
    Tile t(x, out);                                       \
    t.multiply();                                         \
    if (&config == &CFG_NZ) t.rows.dstStride = 64;        \
    if (variant) change;                                  \
    Fixpipe<float, float, config>(t.result, t.c, t.rows); \
  }

// clang-format off
BAD_PRODUCT(past_l0a, t.a = t.a[32768 - 768])  // <past_l0a>
BAD_PRODUCT(past_l0b, t.b = t.b[32768 - 768])  // <past_l0b>
BAD_PRODUCT(past_l0c, t.c = t.c[32768 - 768])  // <past_l0c>
BAD_PRODUCT(half_a_fractal_into_a, (t.a = t.a[128], t.product.m = 16))  // <half_a_fractal_into_a>
BAD_PRODUCT(half_a_fractal_into_b, (t.b = t.b[128], t.product.n = 16))  // <half_a_fractal_into_b>
BAD_PRODUCT(half_a_fractal_into_c, t.c = t.c[128])  // <half_a_fractal_into_c>
BAD_PRODUCT(factor_in_l1, t.a = t.l1)  // <factor_in_l1>
BAD_PRODUCT(k_cut_to_16_bits, t.product.k = 65536 + 32)  // <k_cut_to_16_bits>
BAD_PRODUCT(k_above_12_bits, (t.product.k = 4096, t.product.m = 0))  // <k_above_12_bits>
BAD_PRODUCT(unit_flag_of_1, t.product.unitFlag = 1)  // <unit_flag_of_1>
BAD_PRODUCT(added_to_nothing, t.product.cmatrixInitVal = false)  // <added_to_nothing>
BAD_PRODUCT(factor_never_loaded, t.b = t.b[4096])  // <factor_never_loaded>
BAD_PRODUCT(bias_never_loaded, t.product = MmadParams(32, 32, 32, 0, true, false))  // <bias_never_loaded>
BAD_PRODUCT(finished_and_never_read, t.product.unitFlag = 3)  // <finished_and_never_read>
BAD_STORE(past_the_output, CFG_ROW_MAJOR, t.rows.dstStride = 33)  // <past_the_output>
BAD_STORE(read_past_l0c, CFG_ROW_MAJOR, t.rows.srcStride = 2048)  // <read_past_l0c>
BAD_STORE(rows_overlap, CFG_ROW_MAJOR, t.rows.dstStride = 31)  // <rows_overlap>
BAD_STORE(strips_overlap, CFG_NZ, t.rows.dstStride = 32)  // <strips_overlap>
BAD_STORE(inside_a_row_of_l0c, CFG_ROW_MAJOR, (t.c = t.c[8], t.rows.mSize = 8))  // <inside_a_row_of_l0c>
BAD_STORE(strip_inside_a_block, CFG_NZ, (t.result = t.result[1], t.rows.nSize = 16))  // <strip_inside_a_block>
BAD_STORE(mode_of_other_types, CFG_ROW_MAJOR, t.rows.quantPre = F322F16)  // <mode_of_other_types>
BAD_STORE(split_rows, CFG_ROW_MAJOR, t.rows.isChannelSplit = true)  // <split_rows>
BAD_STORE(stride_cut_to_16_bits, CFG_ROW_MAJOR, t.rows.srcStride = 65536 + 32)  // <stride_cut_to_16_bits>
BAD_STORE(sums_never_made, CFG_ROW_MAJOR, t.c = t.c[4096])  // <sums_never_made>
BAD_STORE(more_strips_than_made, CFG_ROW_MAJOR, t.c = t.c[512])  // <more_strips_than_made>
BAD_STORE(waits_for_a_plain_product, CFG_ROW_MAJOR, t.rows.unitFlag = 3)  // <waits_for_a_plain_product>
BAD_STORE(part_of_a_strip, CFG_NZ, t.rows.nSize = 30)  // <part_of_a_strip>
// clang-format on

KERNEL(no_mte1_m) {
  Tile t(x, out, !variant);
  Mmad(t.c, t.a, t.b, t.product);  // <no_mte1_m>
}

KERNEL(no_m_fix) {
  Tile t(x, out);
  Mmad(t.c, t.a, t.b, t.product);
  if (!variant) sync<HardEvent::M_FIX>();
  Fixpipe(t.result, t.c, t.rows);  // <no_m_fix>
}

KERNEL(no_fix_m) {
  Tile t(x, out);
  t.multiply();
  t.store();
  if (!variant) sync<HardEvent::FIX_M>();
  Mmad(t.c, t.a, t.b, t.product);  // <no_fix_m>
}

KERNEL(no_m_mte1) {
  Tile t(x, out);
  t.multiply();
  if (!variant) sync<HardEvent::M_MTE1>();
  LoadData(t.a, t.l1, LoadData2dParams(0, 4, 1, 0, 0, false, 0));  // <no_m_mte1>
}

// Ten fractals need no barrier, and nine do. Starting afresh needs none.
KERNEL(small_sums_without_barrier) {
  Tile t(x, out);
  t.product = {variant ? 48 : 32, variant ? 48 : 80, 16, 0, false, true};
  Mmad(t.c, t.a, t.b, t.product);
  Mmad(t.c, t.a, t.b, t.product);
  t.product.cmatrixInitVal = false;
  Mmad(t.c, t.a, t.b, t.product);  // <small_sums_without_barrier>
}

// Two tiles of two steps each go through the same part of L0C, with no flag between M and FIX.
void by_unit_flags(Tile& t, int first, int last, int stored) {
  for (int tile = 0; tile < 2; ++tile) {
    for (const int step : {0, 1}) {
      Mmad(t.c, t.a, t.b, {32, 32, 32, uint8_t(step ? last : first), false, !step});  // <sums>
      PipeBarrier<PIPE_M>();
    }
    t.rows.unitFlag = stored;
    Fixpipe(t.result, t.c, t.rows);  // <stores>
  }
}

// The digits of the variant are the three unit flags, after the number of rows that are stored.
KERNEL(unit_flags) {
  Tile t(x, out);
  t.rows.mSize = variant / 1000;
  by_unit_flags(t, variant / 100 % 10, variant / 10 % 10, variant % 10);
}

KERNEL(unit_flags_not_cleared) {
  Tile t(x, out);
  t.product.unitFlag = t.rows.unitFlag = 3;
  Mmad(t.c, t.a, t.b, t.product);  // <unit_flags_not_cleared>
  t.rows.nSize = 16;
  t.store();
  if (!variant) SetFixPipeConfig(t.c, true);
}

// A unit flag orders only the blocks that it is about.
KERNEL(unit_flag_of_another_tile) {
  Tile t(x, out);
  t.product.unitFlag = t.rows.unitFlag = 3;
  Mmad(t.c, t.a, t.b, t.product);
  t.product.unitFlag = variant ? 0 : 3;
  Mmad(t.c[1024], t.a, t.b, t.product);
  t.store();
  t.rows.unitFlag = t.product.unitFlag;
  Fixpipe(t.result, t.c[1024], t.rows);  // <unit_flag_of_another_tile>
}

KERNEL(past_its_buffer) {
  TPipe pipe;
  TBuf<TPosition::CO1> sums;
  pipe.InitBuffer(sums, variant ? 30 * 32 * 4 : 32 * 32 * 4);
  Tile t(x, out);
  Mmad(sums.Get<float>(), t.a, t.b, {30, 32, 32, 0, false, true});  // <past_its_buffer>
}

KERNEL(register_never_set) {
  Tile t(x, out);
  t.multiply();
  if (!variant) SetFixpipeNz2ndFlag(1, 0, 0);
  DataCopy(t.result, t.c, {32, 32, 32, 32, NoQuant, 0, false, true});  // <register_never_set>
}

KERNEL(sums_of_another_type) {
  Tile t(x, out);
  if (variant) Mmad(t.c.ReinterpretCast<half>(), t.a, t.b, t.product);  // <sums_of_another_type>
}

KERNEL(bias_with_init_val) {
  Tile t(x, out);
  if (variant) Mmad(t.c, t.a, t.b, at<float>(TPosition::C2), t.product);  // <bias_with_init_val>
}

// The scales need a barrier after they are copied, but none before.
KERNEL(scales_without_barrier) {
  Tile t(x, out);
  const auto sums = t.c.ReinterpretCast<int32_t>();
  Mmad(sums, t.a.ReinterpretCast<int8_t>(), t.b.ReinterpretCast<int8_t>(), t.product);
  const auto staged = at<uint64_t>(TPosition::C1, 4096);
  const auto scales = at<uint64_t>(TPosition::C2PIPE2GM);
  InitConstValue(staged.ReinterpretCast<half>(), {1, 8, 0, half(0)});
  PipeBarrier<PIPE_ALL>();
  SetFixPipeConfig(scales);
  for (int tile = 0; tile < 2; ++tile) {
    DataCopy(scales, staged, {1, 2, 0, 0});
    if (!variant) PipeBarrier<PIPE_FIX>();
    DataCopy(global<half>(out)[1024 * tile], sums,  // <scales_without_barrier>
             DataCopyCO12DstParams(32, 32, 32, 32, VDEQF16, 0, false, false));
  }
}

KERNEL(scales_named_in_l1) {
  const LocalTensor<uint64_t> in_l1(TPosition::C1, 32768 + 256, 16);
  const LocalTensor<uint64_t> in_place(TPosition::C2PIPE2GM, 256, 16);
  SetFixPipeConfig(variant ? in_l1 : in_place);  // <scales_named_in_l1>
}

KERNEL(hf32_left_on) {
  SetHF32Mode(true);  // <hf32_left_on>
  if (!variant) SetHF32Mode(HF32Mode::DISABLE);
}

KERNEL(scale_with_a_shift) {
  Tile t(x, out);
  const auto sums = t.c.ReinterpretCast<int32_t>();
  Mmad(sums, t.a.ReinterpretCast<int8_t>(), t.b.ReinterpretCast<int8_t>(), t.product);
  sync<HardEvent::M_FIX>();
  t.rows.quantPre = DEQF16;
  t.rows.deqScalar = uint64_t(variant) << 36;
  Fixpipe(global<half>(out), sums, t.rows);  // <scale_with_a_shift>
}

// Only 20 rows of A, 27 columns of B and 48 steps along k are loaded. The digits of the variant
// are the k of the product, and the rows and columns that are stored.
KERNEL(padding) {
  const auto l1 = at<half>(TPosition::A1);
  Tile t(x, out, true, 0);
  PipeBarrier<PIPE_ALL>();
  for (const int lines : {20, 27}) {
    DataCopy(l1[lines * 4096], global<half>(x), Nd2NzParams(1, lines, 48, 0, 16, 32, 1, 0));
  }
  sync<HardEvent::MTE2_MTE1>();
  const int k = variant / 10000, depth = (k + 15) / 16;
  for (const int row : {0, 1}) {
    LoadData(t.a[row * depth * 256], l1[20 * 4096 + row * 256],
             LoadData2dParams(0, depth, 2, 0, 0, false, 0));
  }
  LoadData(t.b, l1[27 * 4096], LoadData2dParams(0, 8, 1, 0, 0, false, 0));
  sync<HardEvent::MTE1_M>();
  for (const bool is_first : {true, false}) {
    Mmad(t.c, t.a, t.b, {32, 32, k, 0, false, is_first});
    PipeBarrier<PIPE_M>();
  }
  sync<HardEvent::M_FIX>();
  t.rows.mSize = variant / 100 % 100;
  t.rows.nSize = variant % 100;
  Fixpipe(t.result, t.c, t.rows);  // <padding>
}
