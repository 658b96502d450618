// One product on a cube core, in each format and type. `x` is A, and `y` starts with a Request.
#include "bench.h"
#include "lib/matmul_intf.h"

struct Request {
  int32_t m, n, k, transposeA, transposeB, hasBias, rowsOfB, hf32;
  uint8_t bias[512 * 4];
  uint64_t quant[512];
};

enum Way { kAllAtOnce, kTileByTile, kFirstTileDensely, kTwiceAtomically };
enum Scale { kNoScale, kScalar, kVector };

constexpr CubeFormat ND = CubeFormat::ND, NZ = CubeFormat::NZ;

TCubeTiling tiling_for(const Request& request) {
  TCubeTiling tiling;
  tiling.M = tiling.singleCoreM = request.m;
  tiling.N = tiling.singleCoreN = request.n;
  tiling.Ka = tiling.singleCoreK = request.k;
  tiling.Kb = request.rowsOfB;
  tiling.baseM = tiling.baseN = tiling.baseK = 32;
  tiling.isBias = request.hasBias;
  return tiling;
}

template <class In, class Out, CubeFormat kA, CubeFormat kB, CubeFormat kC,
          const MatmulConfig& kConfig = CFG_MDL>
void multiply(GM_ADDR x, GM_ADDR y, GM_ADDR out, int variant) {
  using Sum = typename GetMmDstType<In>::Type;
  const Request& request = *reinterpret_cast<const Request*>(y);
  const int way = variant % 4, scale = variant / 4;
  const TCubeTiling tiling = tiling_for(request);

  MatmulImpl<MatmulType<TPosition::GM, kA, In, true>, MatmulType<TPosition::GM, kB, In, true>,
             MatmulType<TPosition::GM, kC, Out>, MatmulType<TPosition::GM, ND, Sum>, kConfig>
      mm;
  mm.Init(&tiling);
  mm.SetHF32(request.hf32);
  mm.SetTensorA(global<In>(x), request.transposeA);
  mm.SetTensorB(global<In>(y + sizeof(Request)), request.transposeB);
  if (request.hasBias) mm.SetBias(global<Sum>(y + offsetof(Request, bias)));
  if (scale == kScalar) mm.SetQuantScalar(request.quant[0]);
  if (scale == kVector) mm.SetQuantVector(global<uint64_t>(y + offsetof(Request, quant)));
  const GlobalTensor<Out> c = global<Out>(out);
  if (way == kAllAtOnce || way == kTwiceAtomically) mm.IterateAll(c);  // <multiplies>
  if (way == kTwiceAtomically) mm.IterateAll(c, 1);
  while (way == kTileByTile && mm.Iterate()) mm.GetTensorC(c);
  if (way == kFirstTileDensely && mm.Iterate()) mm.GetTensorC(c, 0, true);
  mm.End();
}

constexpr MatmulConfig SplitChannels() {
  MatmulFuncParams functions;
  functions.isEnableChannelSplit = true;
  return GetMMConfig<MatmulConfigMode::CONFIG_MDL>(MatmulShapeParams{0, 0, 0, 32, 32, 32},
                                                   functions);
}
constexpr MatmulConfig kSplit = SplitChannels();
static_assert(kSplit.doMultiDataLoad && !kSplit.doNorm && kSplit.basicK == 32);

#define PRODUCT(name, ...) \
  KERNEL(name) { multiply<__VA_ARGS__>(x, y, out, variant); }

PRODUCT(float16_float32_nd_nz_nd, half, float, ND, NZ, ND)
PRODUCT(bfloat16_float32_nz_nd_nd, bfloat16_t, float, NZ, ND, ND)
PRODUCT(float32_float32_nz_nz_nz, float, float, NZ, NZ, NZ)
PRODUCT(float16_float16_nd_nd_nz, half, half, ND, ND, NZ)
PRODUCT(float16_float16_nd_nd_aligned, half, half, ND, ND, CubeFormat::ND_ALIGN)
PRODUCT(float16_float32_nd_nd_split, half, float, ND, ND, NZ, kSplit)
PRODUCT(int8_int32_nz_nz_nd, int8_t, int32_t, NZ, NZ, ND)
PRODUCT(int8_int32_nd_nd_nd, int8_t, int32_t, ND, ND, ND)
PRODUCT(int8_float16_nd_nd_nd, int8_t, half, ND, ND, ND)
PRODUCT(int8_int8_nd_nz_nz, int8_t, int8_t, ND, NZ, NZ)
PRODUCT(float16_int8_nd_nd_nd, half, int8_t, ND, ND, ND)

// A vector core's Matmul puts its tiles one after another into `out`.
KERNEL(float16_float32_nd_nd_tiles) {
  using Input = MatmulType<TPosition::GM, ND, half>;
  const TCubeTiling tiling = tiling_for(*reinterpret_cast<const Request*>(y));
  TPipe pipe;
  Matmul<Input, Input, MatmulType<TPosition::VECIN, ND, float>> mm;
  REGIST_MATMUL_OBJ(&pipe, workspace, mm, &tiling);
  mm.SetTensorA(global<half>(x));
  mm.SetTensorB(global<half>(y + sizeof(Request)));
  if (variant == kAllAtOnce) return mm.IterateAll(global<float>(out), 0, true);
  if (variant == kTileByTile) mm.SetWorkspace(out, 4 * 32 * 32 * sizeof(float));
  mm.Iterate<false>();
  for (int tile = 0; tile < 4; ++tile) {
    const GlobalTensor<float> c = mm.GetTensorC();  // <fetches>
    assert(c.GetPhyAddr() == reinterpret_cast<float*>(out) + tile * 32 * 32);
  }
}
