// One product on low-level Cube instructions, and its way out of L0C. `x` holds the fractals of A,
// then those of B, then B's indices. `y` is a Request.
#include "bench.h"

struct Request {
  int32_t m, n, k, bytesOfA, bytesOfB, alignsK, start, rounding, saturates;
  int32_t rows, columns, sourceStride, targetStride, mode, relu, splits, isNd;
  int32_t matrices, sourceMatrix, targetMatrix, atomic, bytesInL1, spare[10];
  uint32_t bias[256];
  uint64_t scales[512];
};

enum Start { kFromZero, kFromBias, kFromFirstBias, kTwice, kTwiceByIsBias };
enum Rounding { kExact, kTiesToEven, kTiesAway };
enum Way { kFixpipe, kDataCopy, kBuiltIn, kOlderFixpipe, kSparse };
enum Atomic { kStore, kAdd, kMax };

constexpr uint32_t kScalesInL1 = 256 << 10, kBiasInL1 = 264 << 10, kResultInL1 = 272 << 10;

template <class T = int8_t>
LocalTensor<T> at(TPosition position, uint32_t address = 0) {
  return LocalTensor<T>(position, address, 0);
}

template <class T>
T* pointer_to(const LocalTensor<T>& tensor) {
  return reinterpret_cast<T*>(tensor.GetPhyAddr());
}

void load(GM_ADDR x, GM_ADDR y, const Request& request, Way way) {
  const int indices = way == kSparse ? request.bytesOfB / 4 : 0;
  DataCopy(at(TPosition::A1), global<int8_t>(x), request.bytesOfA + request.bytesOfB + indices);
  DataCopy(at(TPosition::C1, kBiasInL1), global<int8_t>(y + offsetof(Request, bias)), 1024);
  DataCopy(at(TPosition::C1, kScalesInL1), global<int8_t>(y + offsetof(Request, scales)), 4096);
  sync<HardEvent::MTE2_MTE1>();
  LoadData2dParams fractals;
  fractals.srcStride = 1;
  fractals.repeatTimes = request.bytesOfA / 512;
  LoadData(at(TPosition::A2), at(TPosition::A1), fractals);
  fractals.repeatTimes = request.bytesOfB / 512;
  const auto b = at(TPosition::B1, request.bytesOfA);
  if (way == kSparse) {
    LoadDataWithSparse(at(TPosition::B2, 1024), b, b[request.bytesOfB].ReinterpretCast<uint8_t>(),
                       fractals);
  } else {
    LoadData(at(TPosition::B2, 1024), b, fractals);
  }
  DataCopy(at<float>(TPosition::C2), at<float>(TPosition::C1, kBiasInL1), {1, 16, 0, 0});
  sync<HardEvent::MTE1_M>();
}

template <class In, class Sum>
void multiply(const Request& request, Way way) {
  const auto a = at<In>(TPosition::A2), b = at<In>(TPosition::B2, 1024);
  const auto c = at<Sum>(TPosition::CO1, 2048), bias = at<Sum>(TPosition::C2, 64);
  SetHF32Mode(request.rounding != kExact ? HF32Mode::ENABLE : HF32Mode::DISABLE);
  SetHF32TransMode(request.rounding == kTiesAway);
  SetMMRowMajor();
  MmadParams params(request.m, request.n, request.k, 0, request.start == kFromFirstBias,
                    request.start != kFromBias && request.start != kFromFirstBias);
  params.kDirectionAlign = request.alignsK;
  const auto once = [&] {
    if constexpr (std::is_same_v<In, int8_t>) {
      if (way == kSparse) return MmadWithSparse(c, a, b, params);
    }
    if (way != kBuiltIn)
      return request.start == kFromBias ? Mmad(c, a, b, bias, params) : Mmad(c, a, b, params);
    const bool fromZero = params.cmatrixInitVal && !params.isBias;
    if constexpr (std::is_same_v<In, int4b_t>) {
      mad_s4(pointer_to(c), pointer_to(a), pointer_to(b), params.m, params.k, params.n, 0, false,
             false, fromZero);
    } else {
      mad(pointer_to(c), pointer_to(a), pointer_to(b), bias.GetPhyAddr(), params.m, params.k,
          params.n, 0, request.alignsK, request.start == kFromBias, fromZero);
    }
  };
  once();
  PipeBarrier<PIPE_M>();
  params.cmatrixInitVal = request.start != kTwice;
  params.isBias = request.start == kTwiceByIsBias;
  if (request.start >= kTwice) once();
  SetHF32Mode(false);
  sync<HardEvent::M_FIX>();
}

bool has_scales(QuantMode_t mode) {
  return mode == VDEQF16 || mode == VREQ8 || mode == VQF322B8_PRE;
}

template <class Out, class Sum, const FixpipeConfig& kConfig, class Target>
void by_fixpipe(const Target& target, const LocalTensor<Sum>& c, const Request& request) {
  const FixpipeParamsV220 params(request.columns, request.rows, request.sourceStride,
                                 request.targetStride, request.relu, QuantMode_t(request.mode),
                                 request.scales[0], request.matrices, request.sourceMatrix,
                                 request.targetMatrix, 0, request.splits);
  if (!has_scales(params.quantPre)) return Fixpipe<Out, Sum, kConfig>(target, c, params);
  Fixpipe<Out, Sum, kConfig>(target, c, at<uint64_t>(TPosition::C1, kScalesInL1), params);
}

template <class Out, class Sum, class Target>
void by_older_fixpipe(const Target& target, const LocalTensor<Sum>& c, const Request& request) {
  const int blocks = request.isNd ? 0 : request.rows * 16 * sizeof(Out) / 32;
  FixpipeParams<Sum> params((request.columns + 15) / 16, request.rows * 2,
                            request.sourceStride / 16 - (request.rows + 15) / 16,
                            request.targetStride - blocks);
  params.nz2ndParams = {request.isNd != 0, 1, 0, 0, uint16_t(request.columns)};
  params.quantParams = {QuantMode_t(request.mode), request.scales[0]};
  Fixpipe(target, c, params);
}

template <class Out, class Sum, class Target>
void store(const Target& target, const Request& request, Way way) {
  const auto c = at<Sum>(TPosition::CO1, 2048);
  const auto mode = QuantMode_t(request.mode);
  if (way == kOlderFixpipe) return by_older_fixpipe<Out>(target, c, request);
  if (way != kDataCopy && way != kBuiltIn) {
    return request.isNd ? by_fixpipe<Out, Sum, CFG_ROW_MAJOR>(target, c, request)
                        : by_fixpipe<Out, Sum, CFG_NZ>(target, c, request);
  }
  const auto scales = at<uint64_t>(TPosition::C2PIPE2GM, 256);
  DataCopy(scales, at<uint64_t>(TPosition::C1, kScalesInL1), {1, 8, 0, 0});
  PipeBarrier<PIPE_FIX>();
  if (way == kDataCopy) {
    SetFixPipeConfig(scales);
    SetFixpipePreQuantFlag(request.scales[0]);
    SetFixpipeNz2ndFlag(request.matrices, request.sourceMatrix, request.targetMatrix);
    return DataCopy(target, c,
                    DataCopyCO12DstParams(request.columns, request.rows, request.targetStride,
                                          request.sourceStride, mode, request.relu, request.splits,
                                          request.isNd));
  }
  set_fpc(scales.GetPhyAddr() >> 7 << 8);
  set_quant_pre(request.scales[0]);
  set_nd_para(request.matrices | request.sourceMatrix << 16 | uint64_t(request.targetMatrix) << 32);
  const auto copy = std::is_same_v<Target, GlobalTensor<Out>> ? copy_matrix_cc_to_gm<Out, Sum>
                                                              : copy_matrix_cc_to_cbuf<Out, Sum>;
  copy((Out*)target.GetPhyAddr(), pointer_to(c), 0, request.columns, request.rows,
       request.targetStride, request.sourceStride, 0, mode, request.relu, request.splits,
       request.isNd, sim::Site());
}

template <class In, class Sum, class Out>
void product(GM_ADDR x, GM_ADDR y, GM_ADDR out, Way way) {
  const Request& request = *reinterpret_cast<const Request*>(y);
  AscendCUtils::SetOverflow(!request.saturates);
  load(x, y, request, way);
  multiply<In, Sum>(request, way);
  if (request.bytesInL1 != 0) {
    store<Out, Sum>(at<Out>(TPosition::C1, kResultInL1), request, way);
    PipeBarrier<PIPE_ALL>();
    DataCopy(global<int8_t>(out), at(TPosition::C1, kResultInL1), request.bytesInL1);
  } else {
    if constexpr (!std::is_same_v<Out, uint8_t>) {
      if (request.atomic == kAdd) SetAtomicAdd<Out>();
      if (request.atomic == kMax) SetAtomicMax<Out>();
    }
    store<Out, Sum>(global<Out>(out), request, way);
    SetAtomicNone();
  }
  AscendCUtils::SetOverflow(1);
}

#define PRODUCT(name, ...) \
  KERNEL(name) { product<__VA_ARGS__>(x, y, out, Way(variant)); }

PRODUCT(float16_float32, half, float, float)
PRODUCT(bfloat16_float32, bfloat16_t, float, float)
PRODUCT(float32_float32, float, float, float)
PRODUCT(int8_int32, int8_t, int32_t, int32_t)
PRODUCT(int4_int32, int4b_t, int32_t, int32_t)
PRODUCT(float16_float16, half, float, half)
PRODUCT(float16_bfloat16, half, float, bfloat16_t)
PRODUCT(float16_int8, half, float, int8_t)
PRODUCT(int8_float16, int8_t, int32_t, half)
PRODUCT(int8_int8, int8_t, int32_t, int8_t)
PRODUCT(int8_uint8, int8_t, int32_t, uint8_t)
