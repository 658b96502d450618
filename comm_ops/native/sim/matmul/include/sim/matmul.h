// The high-level Matmul API.
#pragma once

#include "kernel_operator.h"
#include "sim/matmul_traits.h"

namespace comm_ops::sim {

#ifdef ASCENDC_CUBE_ONLY
constexpr bool kCubeOnly = true;
#else
constexpr bool kCubeOnly = false;
#endif

template <class A, class B, class C, class Bias, const auto& kConfig, class CallBack,
          template <const auto&, class...> class Policy, bool kIsClient>
class MatmulObject {
  using Chosen = Policy<kConfig, MatmulObject, A, B, C, Bias>;
  static_assert(std::is_same_v<Chosen, typename Chosen::IsSimulated>,
                "the simulator's Matmul takes no policy of a kernel's own");

  using Input = typename A::T;
  using Output = typename C::T;
  template <class T>
  using Global = AscendC::GlobalTensor<T>;
  template <class T>
  using Local = AscendC::LocalTensor<T>;

  static constexpr MatmulTraits kTraits =
      matmul_traits<A, B, C, Bias, kConfig, CallBack, kIsClient>();

 public:
  using AType = A;
  using BType = B;
  using CType = C;
  using BiasType = Bias;

  static constexpr bool kNeedsTiling = !is_whole_tiling(kConfig);

  void Init(const TCubeTiling* tiling, AscendC::TPipe* pipe = nullptr, Site site = Site()) {
    if constexpr (std::is_same_v<std::decay_t<decltype(kConfig)>, MatmulApiStaticTiling>) {
      const TCubeTiling merged = with_constants(tiling, kConfig);
      engine_.init({"Matmul Init", site}, tiling == nullptr && kNeedsTiling ? nullptr : &merged);
    } else {
      engine_.init({"Matmul Init", site}, tiling);
    }
    if constexpr (!std::is_same_v<CallBack, AscendC::MatmulCallBackFunc<>>)
      engine_.reserve_staging({"Matmul Init", site}, pipe);
  }

  void SetOrgShape(int m, int n, int k) { engine_.set_whole_shape(m, n, k, k, 0); }
  void SetOrgShape(int m, int n, int ka, int kb, int cColumns = 0) {
    engine_.set_whole_shape(m, n, ka, kb, cColumns);
  }
  void SetSingleShape(int m, int n, int k) { engine_.set_part_shape(m, n, k); }
  void SetTail(int m = -1, int n = -1, int k = -1) { engine_.set_part_shape(m, n, k); }

  template <template <class> class Tensor>
  void SetTensorA(const Tensor<Input>& a, bool transposed = false, Site site = Site()) {
    engine_.set_a({"SetTensorA", site}, a.view(), transposed);
  }
  template <template <class> class Tensor>
  void SetTensorB(const Tensor<Input>& b, bool transposed = false, Site site = Site()) {
    engine_.set_b({"SetTensorB", site}, b.view(), transposed);
  }
  template <template <class> class Tensor>
  void SetBias(const Tensor<typename Bias::T>& bias, Site site = Site()) {
    static_assert(check_matmul_input<Bias, kIsClient>() && Bias::format == CubeFormat::ND);
    static_assert((kTypes<typename Bias::T> &
                   (kTraits.input == ElementType::kInt8 ? kTypes<int32_t>
                                                        : kTypes<Half, Bfloat16, float>)) != 0,
                  "the bias of Matmul is int32_t for integer inputs, and otherwise a float type");
    engine_.set_bias({"SetBias", site}, bias.view());
  }
  void DisableBias(Site site = Site()) { engine_.set_bias({"DisableBias", site}, {}); }
  void ClearBias(Site site = Site()) { DisableBias(site); }

  void SetQuantScalar(uint64_t word) { engine_.set_quant_scalar(word); }
  template <template <class> class Tensor>
  void SetQuantVector(const Tensor<uint64_t>& words) {
    engine_.set_quant_vector(words.view());
  }
  void SetHF32(bool enabled = false, int32_t rounding = 0, Site site = Site()) {
    engine_.set_hf32({"SetHF32", site}, enabled, rounding);
  }

  template <bool kSync = true>
  bool Iterate(bool partialSum = false, Site site = Site()) {
    static_assert(kTraits.config.scheduleType == ScheduleType::INNER_PRODUCT,
                  "the simulator takes OUTER_PRODUCT only with IterateAll and IterateBatch");
    return engine_.iterate({kSync ? "Iterate" : "Iterate<false>", site}, partialSum, kSync);
  }
  template <bool kSync = true, class Sum>
  bool Iterate(bool partialSum, const Local<Sum>& sums, Site site = Site()) {
    static_assert(C::pos == TPosition::CO1 && C::format == CubeFormat::NZ &&
                      std::is_same_v<Sum, typename AscendC::GetMmDstType<Input>::Type>,
                  "Iterate into a tensor needs a C of float or int32_t in CO1 and CubeFormat::NZ");
    return engine_.iterate_into({"Iterate", site}, partialSum, sums.view());
  }
  template <bool kSync = true, template <class> class Tensor>
  void GetTensorC(const Tensor<Output>& c, uint8_t atomic = 0, bool sequential = false,
                  Site site = Site()) {
    engine_.fetch_tile({kSync ? "GetTensorC" : "GetTensorC<false>", site}, c.view(), atomic,
                       sequential, kSync);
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
    GetTensorC(c, atomic, sequential, site);
    engine_.repeat_tile({"GetTensorC", site}, {copy.view().data, 0, sequential});
  }
  template <bool kSync = true>
  Global<Output> GetTensorC(uint8_t = 0, bool = false, Site site = Site()) {
    return tensor_at(engine_.tile_in_workspace({"GetTensorC", site}), engine_.tile_room());
  }
  void AsyncGetTensorC(const Local<Output>& c, Site site = Site()) {
    engine_.start_fetching_tile({"AsyncGetTensorC", site}, c.view());
  }
  void WaitGetTensorC() { order_pipes(Pipe::kMte2, Pipe::kV); }

  template <bool kSync = true, template <class> class Tensor>
  void IterateAll(const Tensor<Output>& c, uint8_t atomic = 0, bool sequential = false,
                  bool waitIterateAll = false, bool fakeMsg = false, Site site = Site()) {
    static_assert(!kTraits.config.isPartialOutput || kNever<Tensor<Output>>,
                  "isPartialOutput needs Iterate and GetTensorC");
    const Call call = {kSync ? "IterateAll" : "IterateAll<false>", site};
    // It keeps the two vector cores of an IBSHARE product in step, and is always answered.
    if (fakeMsg && (A::ibShare || B::ibShare))
      return engine_.reply(call, matmul_reply(kSync, true));
    if (fakeMsg) fail_core(call, "matmul-use", "fakeMsg needs IBSHARE in the type of A or B");
    engine_.iterate_all(call, {c.view().data, atomic, sequential},
                        matmul_reply(kSync, waitIterateAll));
  }
  void WaitIterateAll(Site site = Site()) { engine_.wait({"WaitIterateAll", site}); }

  // A vector core gives the two counts with each call, and a cube core with SetBatchNum.
  template <bool kSync = true, bool kSignals = false, template <class> class Tensor,
            bool kHere = kIsClient, std::enable_if_t<kHere, int> = 0>
  void IterateBatch(const Tensor<Output>& c, uint32_t batchA, uint32_t batchB, bool sequential,
                    uint32_t strideA = 0, uint32_t strideB = 0, uint32_t /*strideC*/ = 0,
                    bool partialSum = false, uint8_t atomic = 0, Site site = Site()) {
    static_assert(takes_batches<kSync>());
    static_assert(kSync || kIsA5 || std::is_same_v<Tensor<Output>, Global<Output>>,
                  "an asynchronous IterateBatch cannot write to UB");
    engine_.iterate_batch(
        {kSync ? "IterateBatch" : "IterateBatch<false>", site}, {c.view().data, atomic, sequential},
        {batchA, batchB, strideA, strideB, partialSum}, matmul_reply(kSync, kSignals));
  }
  template <template <class> class Tensor, bool kHere = !kIsClient,
            std::enable_if_t<kHere, long> = 0>
  void IterateBatch(const Tensor<Output>& c, bool partialSum, uint8_t atomic, bool sequential,
                    uint32_t strideA = 0, uint32_t strideB = 0, uint32_t /*strideC*/ = 0,
                    Site site = Site()) {
    static_assert(takes_batches<kHere>());
    engine_.iterate_batch({"IterateBatch", site}, {c.view().data, atomic, sequential},
                          engine_.own_batch(strideA, strideB, partialSum), MatmulReply::kNone);
  }
  void SetBatchNum(int32_t batchA, int32_t batchB) { engine_.set_batch_counts(batchA, batchB); }
  // How many results wait in L0C for one store. That only tunes speed.
  void SetNBatchOutNum(int32_t) {}
  template <bool kSync = true, bool kSignals = false>
  void IterateNBatch(uint32_t loops, uint32_t batchA, uint32_t batchB, bool sequential,
                     uint32_t strideA = 0, uint32_t strideB = 0, uint32_t /*strideC*/ = 0,
                     bool partialSum = false, uint8_t atomic = 0, Site site = Site()) {
    static_assert(takes_batches<kSync>() && kIsClient && kTraits.config.isNBatch,
                  "IterateNBatch needs a vector core's Matmul, and isNBatch in its MatmulConfig");
    engine_.iterate_batches({kSync ? "IterateNBatch" : "IterateNBatch<false>", site}, loops,
                            {nullptr, atomic, sequential},
                            {batchA, batchB, strideA, strideB, partialSum},
                            matmul_reply(kSync, kSignals));
  }
  void WaitIterateBatch(Site site = Site()) { engine_.wait({"WaitIterateBatch", site}); }
  template <bool kSync = true>
  Global<Output> GetBatchTensorC(uint32_t batchA, uint32_t batchB, bool = false,
                                 Site site = Site()) {
    const uint32_t count = batchA > batchB ? batchA : batchB;
    return tensor_at(engine_.batch_in_workspace({"GetBatchTensorC", site}, count),
                     engine_.batch_room(count));
  }
  template <bool kSync = true>
  void GetBatchTensorC(const Local<Output>& c, uint32_t batchA, uint32_t batchB, bool = false,
                       Site site = Site()) {
    engine_.fetch_batch({"GetBatchTensorC", site}, c.view(), batchA > batchB ? batchA : batchB);
  }
  template <bool kSync = true>
  Global<Output> GetBatchC(uint32_t batchA, uint32_t batchB, bool = false, Site site = Site()) {
    return GetBatchTensorC(batchA, batchB, false, site);
  }
  template <bool kSync = true>
  void GetBatchC(const Local<Output>& c, uint32_t batchA, uint32_t batchB, bool = false,
                 Site site = Site()) {
    GetBatchTensorC(c, batchA, batchB, false, site);
  }

  // It waits for nothing, on a chip either.
  void End() {}

  void SetSubBlockIdx(uint8_t index) { sub_block_ = index; }
  uint8_t GetSubBlockIdx() const { return sub_block_; }
  void SetUserDefInfo(uint64_t tiling) { engine_.set_callback_tiling(tiling); }
  void SetSelfDefineData(uint64_t data) { engine_.set_callback_data(data); }
  // Only a policy's own modules would read a structure.
  template <class T, std::enable_if_t<!std::is_convertible_v<T, uint64_t>, int> = 0>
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
  template <bool>
  static constexpr bool takes_batches() {
    static_assert(A::layout != LayoutMode::NONE && A::layout == B::layout,
                  "a batch needs the same LayoutMode in the types of A and B");
    static_assert(kTraits.input_bits != 4, "a batch cannot be of int4b_t");
    return true;
  }

  static Global<Output> tensor_at(void* data, int64_t size) {
    Global<Output> tensor;
    tensor.SetGlobalBuffer(static_cast<Output*>(data), size);
    return tensor;
  }

  MatmulEngine engine_{kTraits};
  uint8_t sub_block_ = 0;
};

template <class Object>
void register_matmuls(Site site, Object& object) {
  if (!Object::kNeedsTiling) object.Init(nullptr, nullptr, site);
}

template <class Object, class... Others>
void register_matmuls(Site site, Object& object, const TCubeTiling* tiling, Others&&... others) {
  if (tiling != nullptr || !Object::kNeedsTiling) object.Init(tiling, nullptr, site);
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

// That header also has these. CeilDiv cuts its arguments to 16 bits, as CANN's does.
constexpr uint16_t CeilDiv(uint16_t value, uint16_t step) { return Ceil<int, int>(value, step); }
constexpr uint16_t CeilAlign(uint16_t value, uint16_t step) { return CeilDiv(value, step) * step; }
template <class... T>
constexpr sim::TypeOfLikePair<T...> CeilAlign(T... pair) {
  const sim::TypeOfPair<T...> both[] = {pair...};
  return Ceil(pair...) * both[1];
}

#ifdef COMM_OPS_AS_CANN
template <class T>
T AlignDown(T value, T step);
#endif

namespace Impl::Detail {
// These two differ only in how they use L1.
template <const auto&, class...>
struct MatmulPolicy {
  using IsSimulated = MatmulPolicy;
};
template <const auto&, class...>
struct NBuffer33MatmulPolicy {
  using IsSimulated = NBuffer33MatmulPolicy;
};
}  // namespace Impl::Detail

template <class A, class B, class C, class Bias = C, const auto& kConfig = CFG_NORM,
          class CallBack = MatmulCallBackFunc<>,
          template <const auto&, class...> class Policy = Impl::Detail::MatmulPolicy>
using MatmulImpl = sim::MatmulObject<A, B, C, Bias, kConfig, CallBack, Policy, false>;

template <class A, class B, class C, class Bias = C, const auto& kConfig = CFG_NORM,
          class CallBack = MatmulCallBackFunc<>,
          template <const auto&, class...> class Policy = Impl::Detail::MatmulPolicy>
using Matmul = sim::MatmulObject<A, B, C, Bias, kConfig, CallBack, Policy, !sim::kCubeOnly>;

}  // namespace AscendC

namespace matmul = AscendC;

// On the chip a cube core stays here to serve its vector cores, and then leaves the function.
// Here the vector cores compute for themselves. With ASCENDC_CUBE_ONLY the vector cores leave.
#define REGIST_MATMUL_OBJ(pipe, workspace, ...)                                   \
  if (::comm_ops::sim::this_core().is_cube != ::comm_ops::sim::kCubeOnly) return; \
  (void)(pipe), (void)(workspace),                                                \
      ::comm_ops::sim::register_matmuls(::comm_ops::sim::Site(), __VA_ARGS__)
