// The ways out of L0C: Fixpipe, DataCopy, and the registers that they read.
#pragma once

#include "sim/cube_products.h"

enum QuantMode_t {
  NoQuant = 0,
  F322F16 = 1,
  VREQ8 = 8,
  REQ8 = 9,
  VDEQF16 = 10,
  DEQF16 = 11,
  F322BF16 = 16,
  VQF322B8_PRE = 23,
  QF322B8_PRE = 24,
  // Of other chips. Kernels name them in branches for those.
  VQF322HIF8_PRE = 2,
  QF322HIF8_PRE = 3,
  VQF322HIF8_PRE_HYBRID = 4,
  QF322HIF8_PRE_HYBRID = 5,
  VQF322FP8_PRE = 12,
  QF322FP8_PRE = 13,
  VQF322F32_PRE = 14,
  QF322F32_PRE = 15,
  VREQ4 = 21,
  REQ4 = 22,
  VQF322S4_PRE = 25,
  QF322S4_PRE = 26,
  VDEQS16 = 27,
  DEQS16 = 28,
  VQF322F16_PRE = 31,
  QF322F16_PRE = 32,
  VQF322BF16_PRE = 33,
  QF322BF16_PRE = 34,
  VQS322BF16_PRE = 35,
  QS322BF16_PRE = 36,
};

#pragma GCC visibility push(default)
namespace comm_ops::sim {

struct ResultParams {
  Count columns, rows;
  Count source_stride;     // from strip to strip, in rows
  uint32_t target_stride;  // ND: from row to row, in elements. NZ: from strip to strip, in blocks
  QuantMode_t mode;
  uint8_t relu;
  uint8_t unit_flag;
  bool splits_channels;
  bool is_nd;
  bool has_other_steps = false;  // clipReluPre or eltWiseOp
};

// For several ND matrices in one instruction.
struct NdMatrices {
  Count count;
  Count source_stride;  // in fractals
  Count target_stride;  // in elements
};

// The instruction alone. It takes the matrices and the scales from the registers.
void copy_result(const Call& call, const View& target, const View& source,
                 const ResultParams& params);
// Sets those registers first. `scales` is in L1, or null.
void run_fixpipe(const Call& call, const View& target, const View& source, const View* scales,
                 const ResultParams& params, const NdMatrices& matrices, uint64_t scalar_scale);

void set_nd_matrices(const Call& call, const NdMatrices& matrices);
void set_scalar_scale(uint64_t word);
// Bits 8 to 15 are the address of the scales, in units of 128 bytes. Bit 63 clears the unit flags.
void set_fixpipe_config(const Call& call, uint64_t bits);
void set_fixpipe_config(const Call& call, const View& scales, bool clears_unit_flags);

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR, COLUMN_MAJOR };

struct FixpipeConfig {
  constexpr FixpipeConfig(CO2Layout layout, bool toUb = false) : format(layout), isToUB(toUb) {}

  CO2Layout format;
  bool isToUB;
};

inline constexpr FixpipeConfig CFG_NZ = {CO2Layout::NZ};
inline constexpr FixpipeConfig CFG_ROW_MAJOR = {CO2Layout::ROW_MAJOR};
inline constexpr FixpipeConfig CFG_COLUMN_MAJOR = {CO2Layout::COLUMN_MAJOR};

struct FixpipeParamsV220 {
  FixpipeParamsV220() {}
  FixpipeParamsV220(sim::Narrow16 columns, sim::Narrow16 rows, sim::Narrow16 sourceStride,
                    uint32_t targetStride, bool relu, QuantMode_t mode = NoQuant, int64_t scale = 0,
                    sim::Narrow16 matrices = 1, sim::Narrow16 sourceMatrix = 0,
                    sim::Narrow16 targetMatrix = 0, uint8_t flag = 0, bool splits = false)
      : nSize(columns),
        mSize(rows),
        srcStride(sourceStride),
        dstStride(targetStride),
        quantPre(mode),
        deqScalar(scale),
        ndNum(matrices),
        srcNdStride(sourceMatrix),
        dstNdStride(targetMatrix),
        reluEn(relu),
        unitFlag(flag),
        isChannelSplit(splits) {}

  sim::Field16 nSize{}, mSize{}, srcStride{};
  uint32_t dstStride = 0;
  QuantMode_t quantPre = NoQuant;
  uint64_t deqScalar = 0;
  sim::Field16 ndNum{1}, srcNdStride{}, dstNdStride{};
  bool reluEn = false;
  uint8_t unitFlag = 0;
  bool isChannelSplit = false;
};
using FixpipeParamsM300 = FixpipeParamsV220;
using FixpipeParamsM310 = FixpipeParamsV220;

struct QuantParams {
  QuantParams(QuantMode_t mode = NoQuant, uint64_t scale = 0) : quantPre(mode), deqScalar(scale) {}

  QuantMode_t quantPre;
  uint64_t deqScalar;
};

struct Nz2NdParams {
  Nz2NdParams() {}
  Nz2NdParams(bool isOn, uint16_t matrices, uint16_t sourceMatrix, uint16_t targetMatrix,
              uint16_t columns)
      : nz2ndEn(isOn),
        ndNum(matrices),
        srcNdStride(sourceMatrix),
        dstNdStride(targetMatrix),
        originalNSize(columns) {}

  bool nz2ndEn = false;
  uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0, originalNSize = 0;
};

// The older form. It counts strips, their length in blocks, and the gaps between them.
template <class T = int32_t>
struct FixpipeParams {
  FixpipeParams(uint16_t strips = 1, uint16_t length = 1, uint16_t sourceGap = 0,
                uint32_t targetGap = 0)
      : cburstNum(strips), burstLen(length), dstStride(targetGap), srcStride(sourceGap) {}

  uint16_t cburstNum, burstLen;
  uint32_t dstStride;
  uint16_t srcStride;
  QuantParams quantParams;
  bool reluEn = false;
  Nz2NdParams nz2ndParams;
  uint8_t unitFlag = 0;
};

struct DataCopyCO12DstParams {
  DataCopyCO12DstParams() {}
  DataCopyCO12DstParams(sim::Narrow16 columns, sim::Narrow16 rows, uint32_t targetStride,
                        sim::Narrow16 sourceStride, QuantMode_t mode, uint8_t relu, bool splits,
                        bool isNd)
      : nSize(columns),
        mSize(rows),
        dstStride(targetStride),
        srcStride(sourceStride),
        quantPre(mode),
        reluPre(relu),
        channelSplit(splits),
        nz2ndEn(isNd) {}

  uint8_t sid = 0;
  sim::Field16 nSize{}, mSize{};
  uint32_t dstStride = 0;
  sim::Field16 srcStride{};
  uint8_t unitFlag = 0, clipReluPre = 0, eltWiseOp = 0;
  QuantMode_t quantPre = NoQuant;
  uint8_t reluPre = 0;
  bool channelSplit = false, nz2ndEn = false;
};

}  // namespace AscendC

namespace comm_ops::sim {

template <const AscendC::FixpipeConfig& kConfig, class T>
void fixpipe(Site site, const View& target, const View& source, const View* scales,
             const AscendC::FixpipeParamsV220& params) {
  COMM_OPS_SIM_REQUIRE_A2_CUBE(Fixpipe, T);
  static_assert(kIsA5 || kConfig.format != AscendC::CO2Layout::COLUMN_MAJOR,
                "only ascend950's Fixpipe takes CFG_COLUMN_MAJOR");
  run_fixpipe({"Fixpipe", site}, target, source, scales,
              {params.nSize, params.mSize, params.srcStride, params.dstStride, params.quantPre,
               params.reluEn, params.unitFlag, params.isChannelSplit,
               kConfig.format == AscendC::CO2Layout::ROW_MAJOR},
              {params.ndNum, params.srcNdStride, params.dstNdStride}, params.deqScalar);
}

template <const AscendC::FixpipeConfig&, class T, class Sum>
void fixpipe(Site site, const View& target, const View& source, const View* scales,
             const AscendC::FixpipeParams<Sum>& params) {
  COMM_OPS_SIM_REQUIRE_A2_CUBE(Fixpipe, T);
  const AscendC::Nz2NdParams& nd = params.nz2ndParams;
  const int rows = params.burstLen / 2;
  const uint32_t strip_blocks = params.burstLen * sizeof(T) / sizeof(Sum);
  run_fixpipe({"Fixpipe", site}, target, source, scales,
              {Narrow16(nd.nz2ndEn ? nd.originalNSize : params.cburstNum * 16), rows,
               Narrow16((params.srcStride + (rows + 15) / 16) * 16),
               params.dstStride + (nd.nz2ndEn ? 0 : strip_blocks), params.quantParams.quantPre,
               params.reluEn, params.unitFlag, false, nd.nz2ndEn},
              {nd.ndNum, nd.srcNdStride, nd.dstNdStride}, params.quantParams.deqScalar);
}

}  // namespace comm_ops::sim

namespace AscendC {

#define COMM_OPS_SIM_FIXPIPE(Target, Params)                                                    \
  template <class T, class U, const FixpipeConfig& kConfig = CFG_ROW_MAJOR>                     \
  void Fixpipe(const Target<T>& dst, const LocalTensor<U>& src, const Params& params,           \
               sim::Site site = sim::Site()) {                                                  \
    sim::fixpipe<kConfig, T>(site, dst.view(), src.view(), nullptr, params);                    \
  }                                                                                             \
  template <class T, class U, const FixpipeConfig& kConfig = CFG_ROW_MAJOR, class S = uint64_t> \
  void Fixpipe(const Target<T>& dst, const LocalTensor<U>& src,                                 \
               const LocalTensor<S>& cbufWorkspace, const Params& params,                       \
               sim::Site site = sim::Site()) {                                                  \
    static_assert(std::is_same_v<S, uint64_t>, "Fixpipe's scales are a tensor of uint64_t");    \
    const sim::View scales = cbufWorkspace.view();                                              \
    sim::fixpipe<kConfig, T>(site, dst.view(), src.view(), &scales, params);                    \
  }
#define COMM_OPS_SIM_RESULTS(Target)                                                         \
  COMM_OPS_SIM_FIXPIPE(Target, FixpipeParamsV220)                                            \
  COMM_OPS_SIM_FIXPIPE(Target, FixpipeParams<U>)                                             \
  template <class T, class U>                                                                \
  void DataCopy(const Target<T>& dst, const LocalTensor<U>& src,                             \
                const DataCopyCO12DstParams& params, sim::Site site = sim::Site()) {         \
    COMM_OPS_SIM_REQUIRE_A2_CUBE(DataCopy out of L0C, T);                                    \
    sim::copy_result({"DataCopy", site}, dst.view(), src.view(),                             \
                     {params.nSize, params.mSize, params.srcStride, params.dstStride,        \
                      params.quantPre, params.reluPre, params.unitFlag, params.channelSplit, \
                      params.nz2ndEn, params.clipReluPre != 0 || params.eltWiseOp != 0});    \
  }
COMM_OPS_SIM_RESULTS(GlobalTensor)
COMM_OPS_SIM_RESULTS(LocalTensor)
#undef COMM_OPS_SIM_RESULTS
#undef COMM_OPS_SIM_FIXPIPE

inline void SetFixpipeNz2ndFlag(sim::Narrow16 ndNum, sim::Narrow16 srcNdStride,
                                sim::Narrow16 dstNdStride, sim::Site site = sim::Site()) {
  sim::set_nd_matrices({"SetFixpipeNz2ndFlag", site}, {ndNum, srcNdStride, dstNdStride});
}

inline void SetFixpipePreQuantFlag(uint64_t config) { sim::set_scalar_scale(config); }

template <class T, bool kSetsRelu = false>
void SetFixPipeConfig(const LocalTensor<T>& preData, bool isUnitFlag = false,
                      sim::Site site = sim::Site()) {
  static_assert(!kSetsRelu, "these chips' Fixpipe takes no tensor for ReLU");
  sim::set_fixpipe_config({"SetFixPipeConfig", site}, preData.view(), isUnitFlag);
}

// The chip ignores the first tensor.
template <class T>
void SetFixPipeConfig(const LocalTensor<T>&, const LocalTensor<T>& quantPre,
                      bool isUnitFlag = false, sim::Site site = sim::Site()) {
  SetFixPipeConfig(quantPre, isUnitFlag, site);
}

// CANN's internal spelling, which some operators call.
template <class T>
void SetFixPipeConfigImpl(const LocalTensor<T>& preData, bool isUnitFlag = false,
                          sim::Site site = sim::Site()) {
  SetFixPipeConfig(preData, isUnitFlag, site);
}

}  // namespace AscendC

// The compiler's built-in forms.
#define COMM_OPS_SIM_COPY_MATRIX(name, target)                                                     \
  template <class T, class U>                                                                      \
  void name(T* dst, U* src, uint8_t /*sid*/, AscendC::sim::Narrow16 n, AscendC::sim::Narrow16 m,   \
            uint32_t dstStride, AscendC::sim::Narrow16 srcStride, uint8_t unitFlag, uint64_t mode, \
            uint8_t relu, bool splits, bool isNd,                                                  \
            AscendC::sim::Site site = AscendC::sim::Site()) {                                      \
    using namespace AscendC::sim;                                                                  \
    COMM_OPS_SIM_REQUIRE_A2_CUBE(name, T);                                                         \
    copy_result({#name, site}, target, view_in(Space::kL0c, src),                                  \
                {n, m, srcStride, dstStride, QuantMode_t(mode), relu, unitFlag, splits, isNd});    \
  }
COMM_OPS_SIM_COPY_MATRIX(copy_matrix_cc_to_gm, view_in(Space::kGm, dst))
COMM_OPS_SIM_COPY_MATRIX(copy_matrix_cc_to_cbuf, view_in(Space::kL1, dst))
#undef COMM_OPS_SIM_COPY_MATRIX

inline void set_nd_para(uint64_t bits, AscendC::sim::Site site = AscendC::sim::Site()) {
  AscendC::sim::set_nd_matrices({"set_nd_para", site},
                                {uint16_t(bits), uint16_t(bits >> 16), uint16_t(bits >> 32)});
}
inline void set_quant_pre(uint64_t word) { AscendC::sim::set_scalar_scale(word); }
inline void set_fpc(uint64_t bits, AscendC::sim::Site site = AscendC::sim::Site()) {
  AscendC::sim::set_fixpipe_config({"set_fpc", site}, bits);
}
