// Products of 40 x 72 x 50 whose blocks the kernel moves itself: into L1, or out of L0C.
#include "bench.h"
#include "lib/matmul_intf.h"

constexpr int kM = 40, kK = 72, kN = 50, kBase = 32;

template <TPosition kPosition, class T = half>
using In = MatmulType<kPosition, kPosition == TPosition::GM ? CubeFormat::ND : CubeFormat::NZ, T>;
using Halves = In<TPosition::GM>;
using Floats = In<TPosition::GM, float>;

TCubeTiling tiling_with(int base) {
  TCubeTiling t;
  t.M = t.singleCoreM = kM;
  t.N = t.singleCoreN = kN;
  t.Ka = t.Kb = t.singleCoreK = kK;
  t.baseM = t.baseN = base;
  t.baseK = kBase;
  return t;
}

void load(const LocalTensor<half>& l1, const half* from, int rows, int columns, int pitch) {
  DataCopy(l1, global<half>((GM_ADDR)from),
           Nd2NzParams(1, rows, columns, 0, pitch, (rows + 15) / 16 * 16, 1, 0));
}

void store(const void* to, const LocalTensor<float>& l0c, int rows, int columns, int pitch) {
  Fixpipe(global<float>((GM_ADDR)to), l0c,  // <stores>
          FixpipeParamsV220(columns, rows, (rows + 15) / 16 * 16, pitch, false));
}

// The two words that the kernel passes on are the lengths of A's and B's rows.
template <bool kIsA>
void copy_in(const LocalTensor<int8_t>& l1, const void* gm, int row, int column, int rows,
             int columns, uint64_t pitchOfA, uint64_t pitchOfB) {
  const int pitch = kIsA ? pitchOfA : pitchOfB;
  load(l1.ReinterpretCast<half>(), static_cast<const half*>(gm) + (row * pitch + column) * kBase,
       rows, columns, pitch);
}

void copy_out(const void* gm, const LocalTensor<int8_t>& l0c, const void* params, uint64_t,
              uint64_t) {
  const auto& tile = *static_cast<const DataCopyOutParams*>(params);
  store(gm, l0c.ReinterpretCast<float>(), tile.burstLen / 2, tile.oriNSize, tile.dstStride);
}

template <class CallBacks>
void with_callbacks(GM_ADDR x, GM_ADDR y, GM_ADDR out) {
  const TCubeTiling tiling = tiling_with(kBase);
  TPipe pipe;
  MatmulImpl<Halves, Halves, Floats, Floats, CFG_NORM, CallBacks> mm;
  mm.Init(&tiling, &pipe);
  mm.SetUserDefInfo(kK);
  mm.SetSelfDefineData(kN);
  mm.SetTensorA(global<half>(x));
  mm.SetTensorB(global<half>(y));
  mm.IterateAll(global<float>(out));
}

KERNEL(all_callbacks) {
  with_callbacks<MatmulCallBackFunc<copy_out, copy_in<true>, copy_in<false>>>(x, y, out);
}
KERNEL(callback_for_b) {
  with_callbacks<MatmulCallBackFunc<nullptr, nullptr, copy_in<false>>>(x, y, out);
}

// Variant 1 lacks a flag.
KERNEL(from_l1) {
  const TCubeTiling tiling = tiling_with(kBase);
  const LocalTensor<half> a(TPosition::A1, 0, 48 * 80), b(TPosition::B1, 8192, 80 * 64);
  load(a, reinterpret_cast<half*>(x), kM, kK, kK);
  load(b, reinterpret_cast<half*>(y), kK, kN, kN);
  if (variant == 0) sync<HardEvent::MTE2_MTE1>();
  MatmulImpl<In<TPosition::A1>, In<TPosition::TSCM>, Floats> mm;
  mm.Init(&tiling);
  mm.SetTensorA(a);
  mm.SetTensorB(b);
  mm.IterateAll(global<float>(out));  // <reads l1>
}

// The sums of two halves of K meet in the kernel's own tensor. Variant 1 lacks a flag.
KERNEL(into_l0c) {
  const TCubeTiling tiling = tiling_with(64);
  const LocalTensor<float> sums(TPosition::CO1, 0, 64 * 64);
  MatmulImpl<Halves, Halves, In<TPosition::CO1, float>> mm;
  mm.Init(&tiling);
  for (int start : {0, kK / 2}) {
    mm.SetTail(-1, -1, kK / 2);
    mm.SetTensorA(global<half>(x)[start]);
    mm.SetTensorB(global<half>(y)[start * kN]);
    mm.Iterate(start > 0, sums);
  }
  if (variant == 0) sync<HardEvent::M_FIX>();
  store(out, sums, kM, kN, kN);
}
