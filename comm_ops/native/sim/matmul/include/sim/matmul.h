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
constexpr bool check_matmul_type() {
  using AscendC::TPosition;
  static_assert(Type::format == CubeFormat::ND,
                "the simulator's Matmul takes only CubeFormat::ND, not NZ or other layouts");
  static_assert(Type::layout == LayoutMode::NONE && !Type::ibShare,
                "the simulator's Matmul lacks batches (LayoutMode) and IBSHARE");
  static_assert(Type::pos == TPosition::GM || Type::pos == TPosition::VECIN ||
                    Type::pos == TPosition::VECOUT || Type::pos == TPosition::VECCALC,
                "the simulator's Matmul takes matrices in GM or UB, not in TSCM, A1, B1 or CO1");
  static_assert((kTypes<typename Type::T> & kTypes<Half, Bfloat16, float>) != 0,
                "the simulator's Matmul takes only half, bfloat16_t and float");
  return true;
}

template <class A, class B, class C, class Bias, const auto& kConfig, bool kIsClient>
class MatmulObject {
  static_assert(check_matmul_type<A>() && check_matmul_type<B>() && check_matmul_type<C>());
  static_assert(std::is_same_v<typename A::T, typename B::T>,
                "Matmul needs one element type for A and B");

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
    engine_.set_a({"SetTensorA", site}, a.data_, transposed);
  }
  template <template <class> class Tensor>
  void SetTensorB(const Tensor<Input>& b, bool transposed = false, Site site = Site()) {
    engine_.set_b({"SetTensorB", site}, b.data_, transposed);
  }
  template <template <class> class Tensor>
  void SetBias(const Tensor<typename Bias::T>& bias, Site site = Site()) {
    static_assert(check_matmul_type<Bias>());
    engine_.set_bias({"SetBias", site}, bias.data_);
  }
  void DisableBias(Site site = Site()) { engine_.set_bias({"DisableBias", site}, nullptr); }
  void ClearBias(Site site = Site()) { DisableBias(site); }

  template <bool kSync = true>
  bool Iterate(bool partialSum = false, Site site = Site()) {
    return engine_.iterate({"Iterate", site}, partialSum, kIsClient && !kSync);
  }
  template <bool kSync = true, template <class> class Tensor>
  void GetTensorC(const Tensor<Output>& c, uint8_t atomic = 0, bool sequential = false,
                  Site site = Site()) {
    engine_.store_tile({"GetTensorC", site}, {c.data_, atomic, sequential}, true);
  }
  template <bool kSync = true>
  void GetTensorC(const Global<Output>& c, const Local<Output>& copy, uint8_t atomic = 0,
                  bool sequential = false, Site site = Site()) {
    engine_.store_tile({"GetTensorC", site}, {c.data_, atomic, sequential}, true);
    engine_.store_tile({"GetTensorC", site}, {copy.data_, 0, sequential}, false);
  }
  template <bool kSync = true, template <class> class Tensor>
  void IterateAll(const Tensor<Output>& c, uint8_t atomic = 0, bool sequential = false,
                  bool /*waitIterateAll*/ = false, Site site = Site()) {
    engine_.iterate_all({"IterateAll", site}, {c.data_, atomic, sequential});
  }
  void WaitIterateAll() {}
  void WaitGetTensorC() {}
  void End() {}

  void SetSubBlockIdx(uint8_t index) { sub_block_ = index; }
  uint8_t GetSubBlockIdx() const { return sub_block_; }
  // Scratch memory that only the chip needs.
  template <class T>
  void SetWorkspace(const T*, int) {}
  template <class T>
  void SetWorkspace(const Global<T>&) {}
  void SetLocalWorkspace(const Local<uint8_t>&) {}

 private:
  MatmulEngine engine_{{element_type_of<Input>, element_type_of<Output>,
                        element_type_of<typename Bias::T>, A::isTrans, B::isTrans, kIsClient,
                        kConfig.intrinsicsCheck, kIsA5}};
  uint8_t sub_block_ = 0;
};

template <class Object>
void register_matmuls(Site, Object&) {}

template <class Object, class... Others>
void register_matmuls(Site site, Object& object, const TCubeTiling* tiling, Others&&... others) {
  if (tiling != nullptr) object.Init(tiling, nullptr, site);
  if constexpr (sizeof...(Others) > 0) register_matmuls(site, others...);
}

}  // namespace comm_ops::sim

namespace AscendC {

template <class A, class B, class C, class Bias = C, const auto& kConfig = CFG_NORM>
using MatmulImpl = sim::MatmulObject<A, B, C, Bias, kConfig, false>;

template <class A, class B, class C, class Bias = C, const auto& kConfig = CFG_NORM>
using Matmul = sim::MatmulObject<A, B, C, Bias, kConfig, !sim::kCubeOnly>;

}  // namespace AscendC

namespace matmul = AscendC;

// On the chip a cube core stays here to serve its vector cores, and then leaves the function.
// Here the vector cores compute for themselves. With ASCENDC_CUBE_ONLY the vector cores leave.
#define REGIST_MATMUL_OBJ(pipe, workspace, ...)                                   \
  if (::comm_ops::sim::this_core().is_cube != ::comm_ops::sim::kCubeOnly) return; \
  (void)(pipe), (void)(workspace),                                                \
      ::comm_ops::sim::register_matmuls(::comm_ops::sim::Site(), __VA_ARGS__)
