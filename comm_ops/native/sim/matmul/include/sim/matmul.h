// The high-level Matmul API. Each call finishes before it returns, whatever its `sync` says.
#pragma once

#include "kernel_operator.h"
#include "sim/matmul_config.h"
#include "sim/matmul_engine.h"

namespace comm_ops::sim {

#ifdef ASCENDC_CUBE_ONLY
constexpr bool kCubeOnly = true;
#else
constexpr bool kCubeOnly = false;
#endif

template <class Type>
constexpr bool check_matmul_place() {
  using AscendC::TPosition;
  static_assert(Type::layout == LayoutMode::NONE && !Type::ibShare,
                "the simulator's Matmul lacks batches (LayoutMode) and IBSHARE");
  static_assert(Type::pos == TPosition::GM || Type::pos == TPosition::VECIN ||
                    Type::pos == TPosition::VECOUT || Type::pos == TPosition::VECCALC,
                "the simulator's Matmul takes matrices in GM or UB, not in TSCM, A1, B1 or CO1");
  return true;
}

template <class A, class B, class C>
constexpr bool check_matmul_types() {
  constexpr unsigned floats = kTypes<Half, Bfloat16, float>;
  constexpr unsigned input = kTypes<typename A::T>, output = kTypes<typename C::T>;
  static_assert(check_matmul_place<A>() && check_matmul_place<B>() && check_matmul_place<C>());
  static_assert(std::is_same_v<typename A::T, typename B::T>,
                "Matmul needs one element type for A and B");
  static_assert((input & (floats | kTypes<int8_t>)) != 0,
                "the simulator's Matmul takes only half, bfloat16_t, float and int8_t");
  static_assert(input != kTypes<int8_t> || (output & (kTypes<int32_t, Half, int8_t> |
                                                      (kIsA5 ? kTypes<Bfloat16> : 0))) != 0,
                "on this SoC, Matmul cannot make this type of C from int8_t");
  static_assert(
      input == kTypes<int8_t> || (output & (floats | kTypes<int8_t>)) != 0,
      "from floats, the simulator's Matmul makes only half, bfloat16_t, float and int8_t");
  static_assert((A::format == CubeFormat::ND || A::format == CubeFormat::NZ) &&
                    (B::format == CubeFormat::ND || B::format == CubeFormat::NZ),
                "the simulator's Matmul takes A and B only in CubeFormat::ND or NZ");
  static_assert(C::format == CubeFormat::ND || C::format == CubeFormat::ND_ALIGN ||
                    C::format == CubeFormat::NZ,
                "the simulator's Matmul stores C only in CubeFormat::ND, ND_ALIGN or NZ");
  return true;
}

// These settings change results. The others only tune speed.
template <const auto& kConfig, class CallBack>
constexpr bool check_matmul_config() {
  static_assert(kConfig.scheduleType == ScheduleType::INNER_PRODUCT && !kConfig.isPartialOutput &&
                    !kConfig.intraBlockPartSum && !kConfig.enableMixDualMaster &&
                    kConfig.decompMode == DecompressionMode::DECOMP_NONE,
                "the simulator's Matmul lacks OUTER_PRODUCT, isPartialOutput, intraBlockPartSum, "
                "enableMixDualMaster and decompMode");
  static_assert(!kConfig.enableRelu || kIsA5, "only ascend950 has MatmulConfig's enableRelu");
  static_assert(std::is_same_v<CallBack, AscendC::MatmulCallBackFunc<>>,
                "the simulator's Matmul lacks callbacks (MatmulCallBackFunc)");
  return true;
}

constexpr MatmulOutputFormat output_format(CubeFormat format, bool split_channels) {
  if (format == CubeFormat::NZ)
    return split_channels ? MatmulOutputFormat::kNzSplitChannels : MatmulOutputFormat::kNz;
  return format == CubeFormat::ND ? MatmulOutputFormat::kNd : MatmulOutputFormat::kNdAligned;
}

template <class A, class B, class C, class Bias, const auto& kConfig, class CallBack,
          bool kIsClient>
class MatmulObject {
  static_assert(check_matmul_types<A, B, C>() && check_matmul_config<kConfig, CallBack>());

  using Input = typename A::T;
  using Output = typename C::T;
  template <class T>
  using Global = AscendC::GlobalTensor<T>;
  template <class T>
  using Local = AscendC::LocalTensor<T>;

 public:
  using AType = A;
  using BType = B;
  using CType = C;
  using BiasType = Bias;

  void Init(const TCubeTiling* tiling, AscendC::TPipe* = nullptr, Site site = Site()) {
    if (tiling == nullptr || kConfig.iterateOrder == IterateOrder::UNDEF) {
      return engine_.init({"Matmul Init", site}, tiling);
    }
    TCubeTiling ordered = *tiling;
    ordered.iterateOrder = static_cast<int32_t>(kConfig.iterateOrder);
    engine_.init({"Matmul Init", site}, &ordered);
  }

  void SetOrgShape(int m, int n, int k) { engine_.set_whole_shape(m, n, k, k, 0); }
  void SetOrgShape(int m, int n, int ka, int kb, int cColumns = 0) {
    engine_.set_whole_shape(m, n, ka, kb, cColumns);
  }
  void SetSingleShape(int m, int n, int k) { engine_.set_part_shape(m, n, k); }
  void SetTail(int m = -1, int n = -1, int k = -1) { engine_.set_part_shape(m, n, k); }

  template <template <class> class Tensor>
  void SetTensorA(const Tensor<Input>& a, bool transposed = false, Site site = Site()) {
    engine_.set_a({"SetTensorA", site}, a.view().data, transposed);
  }
  template <template <class> class Tensor>
  void SetTensorB(const Tensor<Input>& b, bool transposed = false, Site site = Site()) {
    engine_.set_b({"SetTensorB", site}, b.view().data, transposed);
  }
  template <template <class> class Tensor>
  void SetBias(const Tensor<typename Bias::T>& bias, Site site = Site()) {
    static_assert(check_matmul_place<Bias>() && Bias::format == CubeFormat::ND);
    static_assert(
        (kTypes<typename Bias::T> &
         (std::is_same_v<Input, int8_t> ? kTypes<int32_t> : kTypes<Half, Bfloat16, float>)) != 0,
        "the bias of Matmul is int32_t for int8_t inputs, and otherwise a float type");
    engine_.set_bias({"SetBias", site}, bias.view().data);
  }
  void DisableBias(Site site = Site()) { engine_.set_bias({"DisableBias", site}, nullptr); }
  void ClearBias(Site site = Site()) { DisableBias(site); }

  void SetQuantScalar(uint64_t word) { engine_.set_quant_scalar(word); }
  void SetQuantVector(const Global<uint64_t>& words) { engine_.set_quant_vector(words.data_); }
  void SetHF32(bool enabled = false, int32_t /*rounding*/ = 0, Site site = Site()) {
    engine_.set_hf32(enabled);
    note_hf32({"SetHF32", site}, enabled);
  }

  template <bool kSync = true>
  bool Iterate(bool partialSum = false, Site site = Site()) {
    return engine_.iterate({"Iterate", site}, partialSum, kIsClient && !kSync);
  }
  template <bool kSync = true, template <class> class Tensor>
  void GetTensorC(const Tensor<Output>& c, uint8_t atomic = 0, bool sequential = false,
                  Site site = Site()) {
    engine_.store_tile({"GetTensorC", site}, {c.view().data, atomic, sequential}, true);
  }
  template <bool kSync, bool kPads>
  void GetTensorC(const Local<Output>& c, uint8_t atomic = 0, bool sequential = false,
                  uint32_t /*height*/ = 0, uint32_t /*width*/ = 0, uint32_t /*srcGap*/ = 0,
                  uint32_t /*dstGap*/ = 0, Site site = Site()) {
    static_assert(!kPads, "the simulator's GetTensorC lacks doPad");
    GetTensorC<kSync>(c, atomic, sequential, site);
  }
  template <bool kSync = true>
  void GetTensorC(const Global<Output>& c, const Local<Output>& copy, uint8_t atomic = 0,
                  bool sequential = false, Site site = Site()) {
    engine_.store_tile({"GetTensorC", site}, {c.view().data, atomic, sequential}, true);
    engine_.store_tile({"GetTensorC", site}, {copy.view().data, 0, sequential}, false);
  }
  template <bool kSync = true>
  Global<Output> GetTensorC(uint8_t = 0, bool = false, Site site = Site()) {
    Global<Output> tile;
    void* const data = engine_.store_in_workspace({"GetTensorC", site});
    tile.SetGlobalBuffer(static_cast<Output*>(data), engine_.tile_room());
    return tile;
  }
  template <bool kSync = true, template <class> class Tensor>
  void IterateAll(const Tensor<Output>& c, uint8_t atomic = 0, bool sequential = false,
                  bool /*waitIterateAll*/ = false, bool fakeMsg = false, Site site = Site()) {
    if (fakeMsg) fail_core({"IterateAll", site}, "unsupported", "the simulator lacks fakeMsg");
    engine_.iterate_all({"IterateAll", site}, {c.view().data, atomic, sequential});
  }
  void WaitIterateAll() {}
  void WaitGetTensorC() {}
  void End() {}

  void SetSubBlockIdx(uint8_t index) { sub_block_ = index; }
  uint8_t GetSubBlockIdx() const { return sub_block_; }
  // Only callbacks would read these.
  void SetUserDefInfo(uint64_t) {}
  void SetSelfDefineData(uint64_t) {}
  template <class T>
  void SetSelfDefineData(T) {}
  template <class T>
  void SetWorkspace(const T* data, int) {
    engine_.set_workspace(data);
  }
  template <class T>
  void SetWorkspace(COMM_OPS_LAX_CONST Global<T>& memory) {
    engine_.set_workspace(memory.GetPhyAddr());
  }
  // Only older chips use this scratch memory.
  void SetLocalWorkspace(const Local<uint8_t>&) {}

 private:
  MatmulEngine engine_{{element_type_of<Input>,
                        element_type_of<Output>,
                        element_type_of<typename Bias::T>,
                        {A::isTrans, A::format == CubeFormat::NZ},
                        {B::isTrans, B::format == CubeFormat::NZ},
                        output_format(C::format, kConfig.isEnableChannelSplit),
                        kIsClient,
                        kConfig.intrinsicsCheck,
                        kConfig.enableRelu,
                        kIsA5}};
  uint8_t sub_block_ = 0;
};

template <class Object>
void register_matmuls(Site, Object&) {}

template <class Object, class... Others>
void register_matmuls(Site site, Object& object, const TCubeTiling* tiling, Others&&... others) {
  if (tiling != nullptr) object.Init(tiling, nullptr, site);
  if constexpr (sizeof...(Others) > 0) register_matmuls(site, others...);
}

template <class... T>
using TypeOfLikePair =
    std::enable_if_t<((std::is_arithmetic_v<T> && std::is_same_v<T, TypeOfPair<T...>>) && ...),
                     TypeOfPair<T...>>;

}  // namespace comm_ops::sim

namespace AscendC {

// With CANN's Matmul header, two numbers of one type keep it, instead of becoming uint32_t.
template <class... T>
constexpr sim::TypeOfLikePair<T...> Ceil(T... pair) {
  const sim::TypeOfPair<T...> both[] = {pair...};
  return both[1] == 0 ? 0 : (both[0] + both[1] - 1) / both[1];
}

#ifdef COMM_OPS_AS_CANN
template <class T>
T AlignDown(T value, T step);
#endif

template <class A, class B, class C, class Bias = C, const auto& kConfig = CFG_NORM,
          class CallBack = MatmulCallBackFunc<>>
using MatmulImpl = sim::MatmulObject<A, B, C, Bias, kConfig, CallBack, false>;

template <class A, class B, class C, class Bias = C, const auto& kConfig = CFG_NORM,
          class CallBack = MatmulCallBackFunc<>>
using Matmul = sim::MatmulObject<A, B, C, Bias, kConfig, CallBack, !sim::kCubeOnly>;

}  // namespace AscendC

namespace matmul = AscendC;

// On the chip a cube core stays here to serve its vector cores, and then leaves the function.
// Here the vector cores compute for themselves. With ASCENDC_CUBE_ONLY the vector cores leave.
#define REGIST_MATMUL_OBJ(pipe, workspace, ...)                                   \
  if (::comm_ops::sim::this_core().is_cube != ::comm_ops::sim::kCubeOnly) return; \
  (void)(pipe), (void)(workspace),                                                \
      ::comm_ops::sim::register_matmuls(::comm_ops::sim::Site(), __VA_ARGS__)
