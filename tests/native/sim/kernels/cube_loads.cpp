// One load each, with its parameters in `y`. L1 starts as `x`, and the target as bytes of 0x5a.
#include "bench.h"

constexpr uint32_t kBytes = 32 << 10;

// No instruction but Mmad reads L0, so the test looks behind the simulator's back.
template <class T, class Body>
void load_into(TPosition position, GM_ADDR x, GM_ADDR y, GM_ADDR out, Body body) {
  const bool is_table = position == TPosition::C2 || position == TPosition::C2PIPE2GM;
  const uint32_t bytes = is_table ? 1024 : kBytes;
  const LocalTensor<uint8_t> source(TPosition::A1, kBytes, kBytes), target(position, 0, bytes);
  DataCopy(source, global<uint8_t>(x), kBytes);
  if (!is_table) {
    const uint16_t blocks = bytes / (position == TPosition::B1 ? 32 : 512);
    Fill(target.ReinterpretCast<uint16_t>(), {1, blocks, 0, 0x5a5a});
  }
  PipeBarrier<PIPE_ALL>();
  body(target.ReinterpretCast<T>(), source.ReinterpretCast<T>(), reinterpret_cast<int32_t*>(y));
  sim::copy_unseen(out, target.view().data, bytes);
}

#define LOAD(name, T, ...)                                                                 \
  KERNEL(name) {                                                                           \
    load_into<T>(TPosition(variant), x, y, out,                                            \
                 [&](const LocalTensor<T>& dst, [[maybe_unused]] const LocalTensor<T>& l1, \
                     const int32_t* p) {                                                   \
                   [[maybe_unused]] const auto gm = global<T>(x);                          \
                   __VA_ARGS__;                                                            \
                 });                                                                       \
  }
#define RAW(T, tensor) reinterpret_cast<T*>(tensor.GetPhyAddr())

template <class T>
LoadData3DParamsV2<T> patches(const int32_t* p) {
  const uint8_t paddings[] = {uint8_t(p[14]), uint8_t(p[15]), uint8_t(p[16]), uint8_t(p[17])};
  SetLoadDataRepeat({uint16_t(p[18]), uint8_t(p[19]), uint8_t(p[20])});
  return LoadData3DParamsV2<T>(paddings, p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7], p[8], p[9],
                               p[10], p[11], p[12], p[13], false, 7);
}

#define OF_EACH_WIDTH(bits, T)                                                            \
  LOAD(nd_to_nz_##bits, T,                                                                \
       DataCopy(dst, gm, Nd2NzParams(p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7])))    \
  LOAD(fractals_##bits, T,                                                                \
       LoadData(dst, l1, LoadData2DParams(p[0], p[1], p[2], 0, p[3], p[4], 0)))           \
  LOAD(squares_##bits, T, LoadDataWithTranspose(dst, l1, {p[0], p[1], p[2], p[3], p[4]})) \
  LOAD(patches_##bits, T, LoadData(dst, l1, patches<T>(p)))
OF_EACH_WIDTH(4, int4b_t)
OF_EACH_WIDTH(8, int8_t)
OF_EACH_WIDTH(16, uint16_t)
OF_EACH_WIDTH(32, int32_t)

LOAD(from_gm, half, LoadData(dst, gm, LoadData2DParams(p[0], p[1], p[2], 0, p[3], false, p[4])))
LOAD(blocks, half, DataCopy(dst, l1, DataCopyParams(p[0], p[1], p[2], p[3])))
LOAD(half_bias, half, DataCopy(dst.ReinterpretCast<float>(), l1, {p[0], p[1], p[2], p[3]}))
LOAD(scalar, half, dst.GetValue(p[0]))
LOAD(counted, int32_t, DataCopy(dst, l1, p[0]))
LOAD(padded, half, DataCopyPad(dst, gm, DataCopyExtParams(1, p[0], 0, 0, 0), {}))
LOAD(fill_16, half, InitConstValue(dst, {p[0], p[1], p[2], half(1.5f)}))
LOAD(fill_32, float, Fill(dst, {p[0], p[1], p[2], 1.5f}))
LOAD(shifted, half, LoadData(dst[p[0]], l1[p[1]], LoadData2DParams(0, p[2], 1, 0, 0, false, 0)))

LOAD(wrapping, uint16_t, SetLoadDataBoundary(p[21]), LoadData(dst, l1, patches<uint16_t>(p)))
KERNEL(map_from_register) {
  load_into<int32_t>(
      TPosition::B2, x, y, out, [&](const auto& dst, const auto& l1, const int32_t* p) {
        const uint8_t none[4] = {};
        if (variant == 0) SetFmatrix(p[0], p[1], none, FmatrixMode::FMATRIX_RIGHT);
        LoadData3DParamsV2Pro part;
        part.channelSize = p[2];
        part.extConfig = p[3] | p[4] << 16 | uint64_t(p[5]) << 32 | uint64_t(p[6]) << 48;
        part.fMatrixCtrl = true;
        LoadData(dst, l1, part);
      });
}

LOAD(raw_nd_to_nz, half,
     copy_gm_to_cbuf_multi_nd2nz_b16(RAW(half, dst), x, 0, p[0], p[1], p[2], p[3], p[4], p[5], p[6],
                                     p[7]))
LOAD(raw_fractals, half,
     load_cbuf_to_cb(RAW(half, dst), RAW(half, l1), p[0], p[1], p[2], p[3], 0, p[4], inc))
LOAD(raw_squares, int4b_t,
     load_cbuf_to_cb_transpose_s4(RAW(void, dst), RAW(void, l1), p[0], p[1], p[2], p[3], inc, p[4]))
LOAD(raw_fill, half,
     create_ca_matrix(RAW(half, dst), p[0] | p[1] << 16 | int64_t(p[2]) << 32, half(1.5f)))
LOAD(raw_bias, half, copy_cbuf_to_bt(dst.GetPhyAddr(), RAW(void, l1), 1, p[0], p[1], p[2], p[3]))

KERNEL(on_both_kinds) {
  TPipe pipe;
  TQue<TPosition::A1, 1> in_l1;
  TBuf<TPosition::A2> in_l0;
  TBuf<TPosition::C2PIPE2GM> tables;
  pipe.InitBuffer(in_l1, 1, 512 << 10);
  pipe.InitBuffer(in_l0, 64 << 10);
  pipe.InitBuffer(tables, 7 << 10);
  LocalTensor<half> tile = in_l1.AllocTensor<half>();
  DataCopy(tile, global<half>(x), Nd2NzParams(1, 16, 16, 0, 16, 16, 1, 0));
  in_l1.EnQue(tile);
  tile = in_l1.DeQue<half>();
  LoadData(in_l0.Get<half>(), tile, LoadData2DParams(0, 1, 1, 0, 0, false, 0));
  in_l1.FreeTensor(tile);
}

// Each form of copy, into a queue's tensor or, as variant 3, one that is placed by address.
KERNEL(into_tscm) {
  TPipe pipe;
  TSCM<TPosition::GM> queue;
  pipe.InitBuffer(queue, 1, 512);
  LocalTensor<half> tile = queue.AllocTensor<half>();
  if (variant == 0) DataCopy(tile, global<half>(x), 256);
  if (variant == 1) DataCopy(tile, global<half>(x), DataCopyParams(1, 16, 0, 0));
  if (variant == 2) DataCopy(tile, global<half>(x), Nd2NzParams(1, 16, 16, 0, 16, 16, 1, 0));
  if (variant == 3) DataCopy(LocalTensor<half>(TPosition::TSCM, 512, 256), global<half>(x), 256);
  queue.FreeTensor(tile);
}
