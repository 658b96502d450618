#include "tiling/matmul/matmul_tiling.h"

#include "comm_ops_host/log.h"
#include "matmul/tiling_rules.h"
#include "util/math_util.h"

namespace matmul_tiling {
namespace {

using Ops::Base::CeilAlign;
using Ops::Base::CeilDiv;
using Ops::Base::FloorAlign;
using platform_ascendc::CoreMemType;
using std::to_string;

constexpr int64_t kFractal = 16;
constexpr int64_t kDoubleBuffer = 2;
// Loading a row of A or a column of B costs about as much as computing this many elements of C.
constexpr int64_t kLoadCost = 64;
// Kernels written against CANN's tilings often count on an even split where there is one.
constexpr double kUnevenPenalty = 1.5;

int64_t BitsOf(DataType type) {
  if (type == DataType::DT_INT4) return 4;
  if (type == DataType::DT_INT8) return 8;
  return type == DataType::DT_FLOAT || type == DataType::DT_INT32 ? 32 : 16;
}

bool IsBfloat16(DataType type) {
  return type == DataType::DT_BF16 || type == DataType::DT_BFLOAT16;
}

bool IsFloat(DataType type) {
  return type == DataType::DT_FLOAT || type == DataType::DT_FLOAT16 || IsBfloat16(type);
}

PlatformInfo InfoOf(const platform_ascendc::PlatformAscendC& platform) {
  PlatformInfo info{platform.GetSocVersion()};
  platform.GetCoreMemSize(CoreMemType::L1, info.l1Size);
  platform.GetCoreMemSize(CoreMemType::L0_A, info.l0ASize);
  platform.GetCoreMemSize(CoreMemType::L0_B, info.l0BSize);
  platform.GetCoreMemSize(CoreMemType::L0_C, info.l0CSize);
  return info;
}

int64_t Either(int64_t given, int64_t fallback) { return given == -1 ? fallback : given; }

int32_t Refuse(const std::string& cause) {
  COMM_OPS_LOG(kError, "Matmul tiling: %s", cause.c_str());
  return -1;
}

int32_t RequirePositive(const char* setter, std::initializer_list<int32_t> sizes) {
  const int32_t least = std::min(sizes);
  return least >= 1 ? 0 : Refuse(setter + (" takes positive sizes, not " + to_string(least)));
}

}  // namespace

MatmulApiTilingBase::MatmulApiTilingBase()
    : MatmulApiTilingBase(*platform_ascendc::PlatformAscendCManager::GetInstance()) {}

MatmulApiTilingBase::MatmulApiTilingBase(const platform_ascendc::PlatformAscendC& platform)
    : platform_(InfoOf(platform)), most_cores_(platform.GetCoreNumAiv()) {}

MatmulApiTilingBase::MatmulApiTilingBase(const PlatformInfo& platform) : MatmulApiTilingBase() {
  platform_ = platform;
}

int32_t MatmulApiTilingBase::SetAType(TPosition position, CubeFormat format, DataType type,
                                      bool transposed) {
  a_ = {position, format, type, transposed};
  return 0;
}

int32_t MatmulApiTilingBase::SetBType(TPosition position, CubeFormat format, DataType type,
                                      bool transposed) {
  b_ = {position, format, type, transposed};
  return 0;
}

int32_t MatmulApiTilingBase::SetCType(TPosition position, CubeFormat format, DataType type) {
  c_ = {position, format, type, false};
  return 0;
}

int32_t MatmulApiTilingBase::SetBiasType(TPosition position, CubeFormat format, DataType type) {
  bias_ = {position, format, type, false};
  return 0;
}

int32_t MatmulApiTilingBase::SetShape(int32_t m, int32_t n, int32_t k) {
  shape_ = {m, n, k};
  return 0;
}

int32_t MatmulApiTilingBase::SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb) {
  whole_ = {m, n, ka};
  whole_kb_ = kb;
  return 0;
}

int32_t MatmulApiTilingBase::EnableBias(bool enabled) {
  has_bias_ = enabled;
  return 0;
}

int32_t MatmulApiTilingBase::SetFixSplit(int32_t baseM, int32_t baseN, int32_t baseK) {
  for (int32_t size : {baseM, baseN, baseK}) {
    if (size != -1 && (size < 1 || size % kFractal != 0)) {
      return Refuse("SetFixSplit takes -1 or positive multiples of 16, not " + to_string(size));
    }
  }
  base_ = {baseM, baseN, baseK};
  return 0;
}

int32_t MatmulApiTilingBase::SetBufferSpace(int32_t l1, int32_t l0c, int32_t, int32_t) {
  l1_bytes_ = l1;
  l0c_bytes_ = l0c;
  return 0;
}

int32_t MatmulApiTilingBase::SetTraverse(MatrixTraverse traverse) {
  traverse_ = traverse;
  return 0;
}

void MatmulApiTilingBase::SetMatmulConfigParams(const MatmulConfigParams& params) {
  traverse_ = params.traverse;
}

int32_t MatmulApiTilingBase::SetDequantType(DequantType type) {
  dequant_ = type;
  return 0;
}

// The kernel turns HF32 on, and the tiling is the same.
int32_t MatmulApiTilingBase::SetMadType(MatrixMadType type) {
  return type == MatrixMadType::MXMODE ? Refuse("the simulator lacks MXMODE") : 0;
}

int32_t MatmulApiTilingBase::SetALayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
  batches_.ALayoutInfoB = b;
  batches_.ALayoutInfoS = s;
  batches_.ALayoutInfoN = n;
  batches_.ALayoutInfoG = g;
  batches_.ALayoutInfoD = d;
  return RequirePositive("SetALayout", {b, s, n, g, d});
}

int32_t MatmulApiTilingBase::SetBLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
  batches_.BLayoutInfoB = b;
  batches_.BLayoutInfoS = s;
  batches_.BLayoutInfoN = n;
  batches_.BLayoutInfoG = g;
  batches_.BLayoutInfoD = d;
  return RequirePositive("SetBLayout", {b, s, n, g, d});
}

int32_t MatmulApiTilingBase::SetCLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
  batches_.CLayoutInfoB = b;
  batches_.CLayoutInfoS1 = s;
  batches_.CLayoutInfoN = n;
  batches_.CLayoutInfoG = g;
  batches_.CLayoutInfoS2 = d;
  return RequirePositive("SetCLayout", {b, s, n, g, d});
}

int32_t MatmulApiTilingBase::SetBatchInfoForNormal(int32_t batchA, int32_t batchB, int32_t m,
                                                   int32_t n, int32_t k) {
  if (RequirePositive("SetBatchInfoForNormal", {batchA, batchB, m, n, k}) != 0) return -1;
  SetALayout(batchA, m, 1, 1, k);
  SetBLayout(batchB, n, 1, 1, k);
  return SetCLayout(std::max(batchA, batchB), m, 1, 1, n);
}

int32_t MatmulApiTilingBase::SetBatchNum(int32_t count) {
  batches_.BatchNum = count;
  return RequirePositive("SetBatchNum", {count});
}

// Kernels find their part of an NZ matrix by whole strips, which have 32 bytes.
int64_t MatmulApiTilingBase::Fractal() const {
  if (a_.type == DataType::DT_INT4) return 4 * kFractal;
  return a_.type == DataType::DT_INT8 || c_.type == DataType::DT_INT8 ? 2 * kFractal : kFractal;
}

int64_t MatmulApiTilingBase::GetTiling(::TCubeTiling& tiling) {
  result_ = batches_;
  if (const std::string cause = Compute(); !cause.empty()) return Refuse(cause);
  tiling = result_;
  return 0;
}

int64_t MatmulApiTilingBase::GetTiling(optiling::TCubeTiling& tiling) {
  ::TCubeTiling plain;
  if (GetTiling(plain) != 0) return -1;
#define COMM_OPS_COPY(name) tiling.set_##name(plain.name);
  COMM_OPS_CUBE_TILING_FIELDS(COMM_OPS_COPY)
#undef COMM_OPS_COPY
  return 0;
}

std::string MatmulApiTilingBase::Compute() {
  if (std::string cause = CheckOperands(); !cause.empty()) return cause;
  Sizes shape, whole;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const std::string name(1, "MNK"[axis]);
    shape[axis] = Either(shape_[axis], Either(whole_[axis], part_[axis]));
    whole[axis] = Either(whole_[axis], shape[axis]);
    if (shape[axis] < 1) return name + " must be at least 1, not " + to_string(shape[axis]);
  }
  result_.M = whole[0];
  result_.N = whole[1];
  result_.Ka = whole[2];
  result_.Kb = Either(whole_kb_, whole[2]);
  result_.isBias = has_bias_;
  result_.iterateOrder = traverse_ == MatrixTraverse::FIRSTN;
  if (std::string cause = SplitAmongCores(shape); !cause.empty()) return cause;
  return ChooseBaseBlock();
}

std::string MatmulApiTilingBase::CheckOperands() const {
  for (const Operand* operand : {&a_, &b_, &c_}) {
    const bool is_aligned_c = operand == &c_ && c_.format == CubeFormat::ND_ALIGN;
    const bool is_vector_a = operand == &a_ && a_.format == CubeFormat::VECTOR;
    if (operand->format != CubeFormat::ND && operand->format != CubeFormat::NZ && !is_aligned_c &&
        !is_vector_a) {
      return "the simulator takes only CubeFormat::ND and NZ, VECTOR for A and ND_ALIGN for C";
    }
  }
  if (has_bias_ && bias_.format != CubeFormat::ND) return "the bias must be CubeFormat::ND";
  const bool integers = a_.type == DataType::DT_INT8 || a_.type == DataType::DT_INT4;
  if (!integers && !IsFloat(a_.type)) {
    return "A must be DT_FLOAT16, DT_BF16, DT_FLOAT, DT_INT8 or DT_INT4: the simulator lacks "
           "others";
  }
  if (!IsFloat(c_.type) && c_.type != DataType::DT_INT8 &&
      !(integers && c_.type == DataType::DT_INT32)) {
    return "C must be a float type or DT_INT8, or DT_INT32 for integer inputs";
  }
  if (a_.type != b_.type && !(IsBfloat16(a_.type) && IsBfloat16(b_.type))) {
    return "A and B must have one data type";
  }
  // The type of the bias is left to the kernel, which may widen it first.
  if (has_bias_ && split_k_) return "EnableMultiCoreSplitK allows no bias";
  return "";
}

std::string MatmulApiTilingBase::SplitAmongCores(const Sizes& shape) {
  // The lengths that a core's part may have along an axis, longest first.
  const auto lengths = [&](size_t axis) {
    if (part_[axis] != -1) return std::vector<int64_t>{std::min(part_[axis], shape[axis])};
    const int64_t step = std::max(Either(base_[axis], Fractal()), part_step_[axis]);
    std::vector<int64_t> choices;
    for (int64_t count = 1; count <= (axis < 2 || split_k_ ? cores_ : 1); ++count) {
      const int64_t length = std::min(CeilAlign(CeilDiv(shape[axis], count), step), shape[axis]);
      const bool in_range = length >= std::min(part_min_[axis], shape[axis]) &&
                            length <= Either(part_max_[axis], length);
      if (in_range && (choices.empty() || length != choices.back())) choices.push_back(length);
    }
    return choices;
  };
  double lowest_cost = INFINITY;
  for (int64_t k : lengths(2)) {
    for (int64_t m : lengths(0)) {
      for (int64_t n : lengths(1)) {
        const Sizes parts = {CeilDiv(shape[0], m), CeilDiv(shape[1], n),
                             split_k_ ? CeilDiv(shape[2], k) : 1};
        double cost = static_cast<double>(m * n + kLoadCost * (m + n)) * k;
        if (shape[0] % m != 0 || shape[1] % n != 0) cost *= kUnevenPenalty;
        if (shape[2] % k != 0) cost *= kUnevenPenalty;
        const bool is_fixed = part_[0] != -1 && part_[1] != -1;
        // In a tie the later one splits M, which the vendor's samples take for granted.
        if (cost > lowest_cost || (!is_fixed && parts[0] * parts[1] * parts[2] > cores_)) continue;
        lowest_cost = cost;
        parts_ = parts;
        // A kernel that fixes its parts may also deal out several to a core.
        result_.usedCoreNum = std::min(parts[0] * parts[1] * parts[2], cores_);
        result_.singleCoreM = m;
        result_.singleCoreN = n;
        result_.singleCoreK = k;
      }
    }
  }
  if (result_.usedCoreNum > 0) return "";
  return "no split among " + to_string(cores_) + " cores fits SetSingleShape and SetSingleRange";
}

std::string MatmulApiTilingBase::ChooseBaseBlock() {
  const auto capacity = [](int64_t bytes, int64_t limit = -1) {
    return std::min(bytes, Either(limit, bytes));
  };
  comm_ops::sim::CubeMemory memory{capacity(platform_.l1Size, l1_bytes_),
                                   capacity(platform_.l0ASize), capacity(platform_.l0BSize),
                                   capacity(platform_.l0CSize, l0c_bytes_)};
  const auto fit = [step = Fractal()](int64_t size, int64_t most) {
    return std::max(step, std::min(CeilAlign(size, step), FloorAlign(most, step)));
  };
  ::TCubeTiling& t = result_;
  const int64_t sums = memory.l0c / static_cast<int64_t>(sizeof(float));
  t.baseM = Either(base_[0],
                   fit(t.singleCoreM, std::min<int64_t>(128, sums / Either(base_[1], kFractal))));
  t.baseN = Either(base_[1], fit(t.singleCoreN, std::min<int64_t>(256, sums / t.baseM)));
  if (has_bias_) memory.l1 -= t.baseN * sizeof(float);
  if (dequant_ == DequantType::TENSOR) memory.l1 -= t.baseN * sizeof(uint64_t);

  const int64_t bits = BitsOf(a_.type);
  const int64_t longer_side = std::max(t.baseM, t.baseN) * bits / 8;
  const int64_t both_sides = (t.baseM + t.baseN) * bits / 8;
  const int64_t deepest = std::min(memory.l0a / longer_side, memory.l1 / both_sides);
  t.baseK = Either(base_[2], fit(t.singleCoreK, deepest / kDoubleBuffer));
  t.dbL0A = t.dbL0B = t.baseK * kDoubleBuffer <= deepest ? kDoubleBuffer : 1;
  t.dbL0C = int64_t{t.baseM} * t.baseN * kDoubleBuffer <= sums ? kDoubleBuffer : 1;
  t.stepM = t.stepN = 1;
  t.stepKa = t.stepKb = std::clamp<int64_t>(memory.l1 / (both_sides * t.baseK * t.dbL0A), 1,
                                            CeilDiv(t.singleCoreK, t.baseK));
  t.depthA1 = t.depthB1 = t.stepKa * t.dbL0A;
  t.shareL1Size = both_sides * t.baseK * t.depthA1;
  t.shareL0CSize = t.baseM * t.baseN * sizeof(float);
  t.batchM = t.batchN = t.singleBatchM = t.singleBatchN = 1;
  return broken_tiling_rule(t, bits, a_.transposed, b_.transposed, memory);
}

int32_t BatchMatmulTiling::GetCoreNum(int32_t& cores, int32_t& alongM, int32_t& alongN,
                                      int32_t& batchM, int32_t& batchN) const {
  cores = alongM = alongN = batchM = batchN = 1;
  return result_.usedCoreNum > 0 ? 0 : Refuse("call GetTiling before GetCoreNum");
}

int32_t MultiCoreMatmulTiling::SetDim(int32_t cores) {
  if (cores < 1 || cores > most_cores_) {
    return Refuse("SetDim takes 1 to " + to_string(most_cores_) + " cores, not " +
                  to_string(cores));
  }
  cores_ = cores;
  return 0;
}

int32_t MultiCoreMatmulTiling::SetSingleShape(int32_t m, int32_t n, int32_t k) {
  for (int32_t size : {m, n, k}) {
    if (size != -1 && size < 1) return Refuse("SetSingleShape cannot take " + to_string(size));
  }
  part_ = {m, n, k};
  return 0;
}

int32_t MultiCoreMatmulTiling::SetSingleRange(int32_t maxM, int32_t maxN, int32_t maxK,
                                              int32_t minM, int32_t minN, int32_t minK) {
  part_max_ = {maxM, maxN, maxK};
  part_min_ = {minM, minN, minK};
  return 0;
}

int32_t MultiCoreMatmulTiling::SetAlignSplit(int32_t m, int32_t n, int32_t k) {
  part_step_ = {m, n, k};
  return 0;
}

int32_t MultiCoreMatmulTiling::GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const {
  m = result_.singleCoreM;
  n = result_.singleCoreN;
  k = result_.singleCoreK;
  return result_.usedCoreNum > 0 ? 0 : Refuse("call GetTiling before GetSingleShape");
}

int32_t MultiCoreMatmulTiling::GetCoreNum(int32_t& cores, int32_t& alongM, int32_t& alongN) const {
  cores = result_.usedCoreNum;
  alongM = parts_[0];
  alongN = parts_[1];
  return result_.usedCoreNum > 0 ? 0 : Refuse("call GetTiling before GetCoreNum");
}

}  // namespace matmul_tiling

int32_t MatmulGetTmpBufSizeV2(::TCubeTiling& tiling, matmul_tiling::SysTilingTempBufSize& sizes) {
  sizes.l1Size = std::max(sizes.l1Size, tiling.shareL1Size);
  sizes.l0cSize = std::max(sizes.l0cSize, tiling.shareL0CSize);
  sizes.ubSize = std::max({sizes.ubSize, tiling.shareUbSize, 2 * tiling.transLength});
  return 0;
}

int32_t MatmulGetTmpBufSize(optiling::TCubeTiling& tiling,
                            matmul_tiling::SysTilingTempBufSize& sizes) {
  ::TCubeTiling plain;
#define COMM_OPS_COPY(name) plain.name = tiling.get_##name();
  COMM_OPS_CUBE_TILING_FIELDS(COMM_OPS_COPY)
#undef COMM_OPS_COPY
  return MatmulGetTmpBufSizeV2(plain, sizes);
}
