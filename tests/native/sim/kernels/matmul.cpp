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
  tiling.baseM = tiling.baseN = 32;
  tiling.baseK = 64;
  tiling.isBias = request.hasBias;
  return tiling;
}

template <class In, class Out, CubeFormat kA, CubeFormat kB, CubeFormat kC,
          const auto& kConfig = CFG_MDL>
void multiply(GM_ADDR x, GM_ADDR y, GM_ADDR out, int variant) {
  using Sum = typename GetMmDstType<In>::Type;
  const Request& request = *reinterpret_cast<const Request*>(y);
  const int way = variant % 4, scale = variant / 4;
  const TCubeTiling tiling = tiling_for(request);

  MatmulImpl<MatmulType<TPosition::GM, kA, In, true>, MatmulType<TPosition::GM, kB, In, true>,
             MatmulType<TPosition::GM, kC, Out>, MatmulType<TPosition::GM, ND, Sum>, kConfig>
      mm;
  mm.Init(&tiling);
  mm.SetHF32(request.hf32 != 0, request.hf32 == 2);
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
  mm.SetHF32(false);
  mm.End();
}

static_assert(CeilDiv(uint32_t{65}, uint64_t{32}) == 3 && CeilAlign(70001, 16) == 70016);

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
PRODUCT(int4_int32_nd_nd_nd, int4b_t, int32_t, ND, ND, ND)
PRODUCT(int4_float16_nz_nz_nd, int4b_t, half, NZ, NZ, ND)

using Halves = MatmulType<TPosition::GM, ND, half>;
using Floats = MatmulType<TPosition::GM, ND, float>;

// Each step of K is a tile of its own. It stores those of the step `variant`.
KERNEL(float16_float32_nd_nd_steps) {
  static constexpr MatmulConfig kSteps = [] {
    MatmulConfig config = CFG_MDL;
    config.isPartialOutput = true;
    return config;
  }();
  const TCubeTiling tiling = tiling_for(*reinterpret_cast<const Request*>(y));
  MatmulImpl<Halves, Halves, Floats, Floats, kSteps> mm;
  mm.Init(&tiling);
  mm.SetTensorA(global<half>(x));
  mm.SetTensorB(global<half>(y + sizeof(Request)));
  for (int step = 0; mm.Iterate(); ++step) {
    if (step % Ceil(tiling.Ka, tiling.baseK) == variant) mm.GetTensorC(global<float>(out));
  }
}

// As variant 0, it has no tiling at run time. As variant 1, its base block overrides that one's.
KERNEL(float16_float32_nd_nd_constant_tiles) {
  constexpr auto tiling_of = [](MatmulShapeParams shape) {
    return GetMatmulApiTiling<Halves, Halves, Floats, Floats>(
        GetMMConfig<MatmulConfigMode::CONFIG_NORM>(shape));
  };
  static constexpr MatmulApiStaticTiling kWhole = tiling_of({37, 50, 40, 16, 16, 16});
  static constexpr MatmulApiStaticTiling kBase = tiling_of({0, 0, 0, 16, 16, 16});
  const TCubeTiling tiling = tiling_for(*reinterpret_cast<const Request*>(y));
  TPipe pipe;
  Matmul<Halves, Halves, Floats, Floats, kWhole> whole;
  Matmul<Halves, Halves, Floats, Floats, kBase> partly;
  REGIST_MATMUL_OBJ(&pipe, workspace, whole, static_cast<TCubeTiling*>(nullptr), partly, &tiling);
  const auto multiply = [&](auto& mm) {
    mm.SetTensorA(global<half>(x));
    mm.SetTensorB(global<half>(y + sizeof(Request)));
    int tiles = 0;
    for (; mm.Iterate(); ++tiles) mm.GetTensorC(global<float>(out));
    assert(tiles == 3 * 4);
  };
  variant == 0 ? multiply(whole) : multiply(partly);
}

// A vector core's Matmul puts its tiles one after another into `out`.
KERNEL(float16_float32_nd_nd_tiles) {
  const TCubeTiling tiling = tiling_for(*reinterpret_cast<const Request*>(y));
  TPipe pipe;
  Matmul<Halves, Halves, MatmulType<TPosition::VECIN, ND, float>> mm;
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
