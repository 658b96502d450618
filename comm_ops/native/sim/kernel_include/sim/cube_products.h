// Mmad, which multiplies L0A by L0B into L0C, and its modes.
#pragma once

#include "sim/cube_load_intrinsics.h"
#include "sim/vector_call.h"

#define COMM_OPS_SIM_REQUIRE_A2_CUBE(api, T)                                              \
  static_assert(!::comm_ops::sim::kIsA5 || ::comm_ops::sim::kNever<T>, #api               \
                " is a low-level Cube instruction, which the simulator supports only on " \
                "ascend910b and ascend910_93; on ascend950 use the Matmul API")

#pragma GCC visibility push(default)
namespace comm_ops::sim {

// Bits of the control register.
constexpr uint64_t kHf32Bit = uint64_t{1} << 46;
constexpr uint64_t kHf32TiesAwayBit = uint64_t{1} << 47;
constexpr uint64_t kRowMajorProductBit = uint64_t{1} << 51;

struct ProductParams {
  Count m, n, k;
  uint8_t unit_flag;
  bool aligns_k;
  bool starts_from_bias;
  bool starts_from_zero;  // this wins over the bias
  bool is_sparse = false;
};

// `bias` is null if the call names none.
void multiply_on_cube(const Call& call, const View& c, const View& a, const View& b,
                      const View* bias, const ProductParams& params);
void load_sparse(const Call& call, const View& target, const View& source, const View& indices,
                 const Count& first, const Count& count);
void set_cube_mode(const Call& call, uint64_t bit, bool is_on);

// The high 32 bits of `c` are the address of the bias.
template <class Sum, class Left, class Right>
void multiply_at(const Call& call, const Sum* c, const Left* a, const Right* b,
                 const ProductParams& params) {
  COMM_OPS_SIM_REQUIRE_A2_CUBE(mad, Sum);
  const View bias =
      view_in(Space::kBias, reinterpret_cast<Sum*>(reinterpret_cast<uintptr_t>(c) >> 32));
  multiply_on_cube(call, view_in(Space::kL0c, c), view_in(Space::kL0a, a), view_in(Space::kL0b, b),
                   params.starts_from_bias ? &bias : nullptr, params);
}

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

struct MmadParams {
  MmadParams() {}
  MmadParams(sim::Narrow16 rows, sim::Narrow16 columns, sim::Narrow16 depth, bool accumulates,
             int32_t offset, bool sparse, bool winogradA, bool winogradB)
      : m(rows),
        n(columns),
        k(depth),
        isBias(accumulates),
        fmOffset(offset),
        enSsparse(sparse),
        enWinogradA(winogradA),
        enWinogradB(winogradB) {}
  MmadParams(sim::Narrow16 rows, sim::Narrow16 columns, sim::Narrow16 depth, uint8_t flag,
             bool fromBias, bool fromZero)
      : m(rows),
        n(columns),
        k(depth),
        unitFlag(flag),
        cmatrixSource(fromBias),
        cmatrixInitVal(fromZero) {}

  sim::Field16 m{}, n{}, k{};
  bool isBias = false;
  // These four are for older chips, and CANN ignores them.
  int32_t fmOffset = 0;
  bool enSsparse = false, enWinogradA = false, enWinogradB = false;
  uint8_t unitFlag = 0;
  bool kDirectionAlign = false;
  bool cmatrixSource = false;
  bool cmatrixInitVal = true;
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
  bool disableGemv = false;
#endif
};

template <class T, class U, class S>
void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter,
          const MmadParams& params, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE_A2_CUBE(Mmad, T);
  sim::multiply_on_cube({"Mmad", site}, dst.view(), fm.view(), filter.view(), nullptr,
                        {params.m, params.n, params.k, params.unitFlag, params.kDirectionAlign,
                         params.cmatrixSource, params.cmatrixInitVal && !params.isBias});
}

template <class T, class U, class S, class V>
void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter,
          const LocalTensor<V>& bias, const MmadParams& params, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE_A2_CUBE(Mmad, T);
  const sim::View start = bias.view();
  sim::multiply_on_cube({"Mmad", site}, dst.view(), fm.view(), filter.view(), &start,
                        {params.m, params.n, params.k, params.unitFlag, params.kDirectionAlign,
                         start.space != sim::Space::kL0c, params.cmatrixInitVal});
}

template <class T = int32_t, class U = int8_t>
void MmadWithSparse(const LocalTensor<T>& dst, const LocalTensor<U>& fm,
                    const LocalTensor<U>& filter, const MmadParams& params,
                    sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE_A2_CUBE(MmadWithSparse, T);
  static_assert(std::is_same_v<U, int8_t>, "MmadWithSparse takes only int8_t");
  sim::multiply_on_cube({"MmadWithSparse", site}, dst.view(), fm.view(), filter.view(), nullptr,
                        {params.m, params.n, params.k, params.unitFlag, false, params.cmatrixSource,
                         params.cmatrixInitVal, true});
}

template <class T = int8_t, class U = uint8_t, class Params>
void LoadDataWithSparse(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                        const LocalTensor<U>& idx, const Params& params,
                        sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE_A2_CUBE(LoadDataWithSparse, T);
  static_assert(std::is_same_v<T, int8_t> && std::is_same_v<U, uint8_t>,
                "LoadDataWithSparse takes int8_t values and uint8_t indices");
  sim::load_sparse({"LoadDataWithSparse", site}, dst.view(), src.view(), idx.view(),
                   params.startIndex, params.repeatTimes);
}

enum class HF32Mode { ENABLE, DISABLE };
enum class HF32TransMode { NEAREST_ZERO, NEAREST_EVEN };

inline void SetHF32Mode(bool isOn, sim::Site site = sim::Site()) {
  sim::set_cube_mode({"SetHF32Mode", site}, sim::kHf32Bit, isOn);
}
inline void SetHF32Mode(HF32Mode mode, sim::Site site = sim::Site()) {
  SetHF32Mode(mode == HF32Mode::ENABLE, site);
}
inline void SetHF32TransMode(bool tiesAway, sim::Site site = sim::Site()) {
  sim::set_cube_mode({"SetHF32TransMode", site}, sim::kHf32TiesAwayBit, tiesAway);
}
inline void SetHF32TransMode(HF32TransMode mode, sim::Site site = sim::Site()) {
  SetHF32TransMode(mode == HF32TransMode::NEAREST_ZERO, site);
}

// The order in which Mmad finishes its fractals changes speed, never results.
inline void SetMMLayoutTransform(bool isRowMajor, sim::Site site = sim::Site()) {
  sim::set_cube_mode({"SetMMLayoutTransform", site}, sim::kRowMajorProductBit, isRowMajor);
}
inline void SetMMRowMajor(sim::Site site = sim::Site()) { SetMMLayoutTransform(true, site); }
inline void SetMMColumnMajor(sim::Site site = sim::Site()) { SetMMLayoutTransform(false, site); }

}  // namespace AscendC

// The compiler's built-in forms. Unlike MmadParams, they take k before n.
#define COMM_OPS_SIM_SHAPE \
  AscendC::sim::Narrow16 m, AscendC::sim::Narrow16 k, AscendC::sim::Narrow16 n

template <class T, class U, class S>
void mad(T* c, U* a, S* b, COMM_OPS_SIM_SHAPE, uint8_t unitFlag, bool alignsK, bool fromBias,
         bool fromZero, AscendC::sim::Site site = AscendC::sim::Site()) {
  AscendC::sim::multiply_at({"mad", site}, c, a, b,
                            {m, n, k, unitFlag, alignsK, fromBias, fromZero});
}

template <class T, class U, class S>
void mad(T* c, U* a, S* b, uint64_t bias, COMM_OPS_SIM_SHAPE, uint8_t unitFlag, bool alignsK,
         bool fromBias, bool fromZero, AscendC::sim::Site site = AscendC::sim::Site()) {
  mad(reinterpret_cast<T*>(bias << 32 | static_cast<uint32_t>(reinterpret_cast<uintptr_t>(c))), a,
      b, m, k, n, unitFlag, alignsK, fromBias, fromZero, site);
}

template <class T, class U, class S>
void mad(T* c, U* a, S* b, COMM_OPS_SIM_SHAPE, bool fromZero,
         AscendC::sim::Site site = AscendC::sim::Site()) {
  mad(c, a, b, m, k, n, 0, false, false, fromZero, site);
}

template <class T>
void mad_s4(T* c, void* a, void* b, COMM_OPS_SIM_SHAPE, uint8_t unitFlag, bool alignsK,
            bool fromBias, bool fromZero, AscendC::sim::Site site = AscendC::sim::Site()) {
  using AscendC::sim::Int4;
  AscendC::sim::multiply_at({"mad_s4", site}, c, static_cast<Int4*>(a), static_cast<Int4*>(b),
                            {m, n, k, unitFlag, alignsK, fromBias, fromZero});
}

template <class T>
void mad_sp(T* c, int8_t* a, int8_t* b, COMM_OPS_SIM_SHAPE, uint8_t unitFlag, bool fromBias,
            bool fromZero, AscendC::sim::Site site = AscendC::sim::Site()) {
  AscendC::sim::multiply_at({"mad_sp", site}, c, a, b,
                            {m, n, k, unitFlag, false, fromBias, fromZero, true});
}
#undef COMM_OPS_SIM_SHAPE
