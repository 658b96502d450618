// Batches of products in each layout. `x` is A, and `y` holds a Request and then B.
#include "bench.h"
#include "lib/matmul_intf.h"

struct Request {
  int32_t m, n, k, batchA, batchB, loops, strideA, transposeB;
  int32_t axes[15];  // of A, B and C, in the tiling's order
  int32_t hasBias;
  float bias[1024];
};

enum Way { kOneBatch, kLoopsAtOnce, kLoopsOneByOne, kLoopsThroughUb };

constexpr auto NORMAL = LayoutMode::NORMAL, BSNGD = LayoutMode::BSNGD, SBNGD = LayoutMode::SBNGD,
               BNGS1S2 = LayoutMode::BNGS1S2;
constexpr MatmulConfig kLoops = GetNormalConfig(false, true);
constexpr MatmulConfig kOneBias = GetMMConfig<MatmulConfigMode::CONFIG_NORM>(
    MatmulBatchParams{false, BatchMode::BATCH_LARGE_THAN_L1, false});
constexpr MatmulConfig kOneByOne =
    GetNormalConfig(false, false, false, BatchMode::SINGLE_LARGE_THAN_L1);

template <LayoutMode kLayout, class T = half, CubeFormat kFormat = CubeFormat::ND>
using Operand = MatmulType<TPosition::GM, kFormat, T, true, kLayout>;
using Bias = MatmulType<TPosition::GM, CubeFormat::ND, float>;

template <class Object>
const Request& set_up(Object& mm, GM_ADDR x, GM_ADDR y) {
  const Request& request = *reinterpret_cast<const Request*>(y);
  TCubeTiling t;
  t.M = t.singleCoreM = request.m;
  t.N = t.singleCoreN = request.n;
  t.Ka = t.Kb = t.singleCoreK = request.k;
  t.baseM = t.baseN = t.baseK = 16;
  t.isBias = request.hasBias;
  for (int i = 0; i < 15; ++i) (&t.ALayoutInfoB)[i] = request.axes[i];
  mm.Init(&t);
  mm.SetTensorA(global<half>(x));
  mm.SetTensorB(global<half>(y + sizeof(Request)), request.transposeB);
  if (request.hasBias) mm.SetBias(global<float>(y + offsetof(Request, bias)));
  return request;
}

template <const MatmulConfig& kConfig, CubeFormat kFormat = CubeFormat::ND>
void on_cube_core(GM_ADDR x, GM_ADDR y, GM_ADDR out) {
  MatmulImpl<Operand<NORMAL>, Operand<NORMAL, half, kFormat>, Operand<NORMAL, float>, Bias, kConfig>
      mm;
  const Request& request = set_up(mm, x, y);
  mm.SetBatchNum(request.batchA, request.batchB);
  mm.IterateBatch(global<float>(out), false, 0, false, request.strideA);  // <multiplies>
}

KERNEL(cube_plain) { on_cube_core<CFG_NORM>(x, y, out); }
KERNEL(cube_nz) { on_cube_core<CFG_NORM, CubeFormat::NZ>(x, y, out); }
KERNEL(cube_one_bias) { on_cube_core<kOneBias>(x, y, out); }
KERNEL(cube_one_by_one) { on_cube_core<kOneByOne>(x, y, out); }

template <LayoutMode kInputs, LayoutMode kOutput>
void on_vector_core(GM_ADDR x, GM_ADDR y, GM_ADDR out, GM_ADDR workspace, int way) {
  TPipe pipe;
  Matmul<Operand<kInputs>, Operand<kInputs>, Operand<kOutput, float>, Bias, kLoops> mm;
  REGIST_MATMUL_OBJ(&pipe, workspace, mm);
  const Request& r = set_up(mm, x, y);
  mm.SetWorkspace(way == kLoopsThroughUb ? workspace : out, 0);
  if (way == kOneBatch) return mm.IterateBatch(global<float>(out), r.batchA, r.batchB, false);
  if (way == kLoopsAtOnce) return mm.IterateNBatch(r.loops, r.batchA, r.batchB, false);
  mm.template IterateNBatch<false>(r.loops, r.batchA, r.batchB, false);
  const int size = r.batchA * r.m * r.n;
  for (int loop = 0; loop < r.loops; ++loop) {
    if (way == kLoopsOneByOne) {
      const GlobalTensor<float> c = mm.template GetBatchTensorC<false>(r.batchA, r.batchB);
      assert(c.GetPhyAddr() == reinterpret_cast<float*>(out) + loop * size);
      continue;
    }
    const LocalTensor<float> c = local<float>(pipe, size);
    mm.template GetBatchTensorC<false>(c, r.batchA, r.batchB);
    DataCopy(global<float>(out)[loop * size], c, size);
  }
}

KERNEL(BSNGD_BSNGD) { on_vector_core<BSNGD, BSNGD>(x, y, out, workspace, variant); }
KERNEL(BSNGD_BNGSD) { on_vector_core<BSNGD, BNGS1S2>(x, y, out, workspace, variant); }
KERNEL(SBNGD_SBNGD) { on_vector_core<SBNGD, SBNGD>(x, y, out, workspace, variant); }
KERNEL(BNGSD_BNGSD) { on_vector_core<BNGS1S2, BNGS1S2>(x, y, out, workspace, variant); }
