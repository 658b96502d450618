// Which template arguments a Matmul takes, and what the prebuilt part is told of them.
#pragma once

#include "sim/matmul_engine.h"
#include "sim/matmul_static_tiling.h"

namespace comm_ops::sim {

template <class Type, bool kIsClient>
constexpr bool check_matmul_input() {
  constexpr Space space = space_of(Type::pos);
  static_assert(space == Space::kGm || space == Space::kUb || space == Space::kL1,
                "Matmul takes A, B and the bias from GM, UB or L1");
  static_assert(space != Space::kL1 || !kIsClient,
                "the simulator takes a matrix in TSCM, A1 or B1 only on a cube core: with "
                "MatmulImpl or ASCENDC_CUBE_ONLY");
  return true;
}

template <class A, class B, class C, bool kIsClient>
constexpr bool check_matmul_types() {
  constexpr unsigned floats = kTypes<Half, Bfloat16, float>;
  constexpr bool is_int4 = std::is_same_v<typename A::T, Int4>;
  constexpr bool is_int8 = std::is_same_v<typename A::T, int8_t>;
  constexpr unsigned output = kTypes<typename C::T>;
  static_assert(check_matmul_input<A, kIsClient>() && check_matmul_input<B, kIsClient>());
  static_assert(space_of(C::pos) == Space::kGm || space_of(C::pos) == Space::kUb || !kIsClient,
                "the simulator leaves C in CO1 or TSCM only on a cube core: with MatmulImpl or "
                "ASCENDC_CUBE_ONLY");
  static_assert(!(A::ibShare && B::ibShare) && !C::ibShare,
                "the simulator's Matmul takes IBSHARE for A or for B, but not for both");
  static_assert(std::is_same_v<typename A::T, typename B::T>,
                "Matmul needs one element type for A and B");
  static_assert((kTypes<typename A::T> & floats) != 0 || is_int8 || (is_int4 && !kIsA5),
                "the simulator's Matmul takes only half, bfloat16_t, float and int8_t, and "
                "int4b_t before ascend950");
  static_assert(
      !is_int8 || (output & (kTypes<int32_t, Half, int8_t> | (kIsA5 ? kTypes<Bfloat16> : 0))) != 0,
      "on this SoC, Matmul cannot make this type of C from int8_t");
  static_assert(!is_int4 || (output & kTypes<int32_t, Half>) != 0,
                "from int4b_t, Matmul makes only int32_t and half");
  static_assert(
      is_int8 || is_int4 || (output & (floats | kTypes<int8_t>)) != 0,
      "from floats, the simulator's Matmul makes only half, bfloat16_t, float and int8_t");
  static_assert(
      (A::format == CubeFormat::ND || A::format == CubeFormat::NZ ||
       A::format == CubeFormat::VECTOR) &&
          (B::format == CubeFormat::ND || B::format == CubeFormat::NZ),
      "the simulator's Matmul takes A and B only in CubeFormat::ND or NZ, and A as VECTOR");
  static_assert(C::format == CubeFormat::ND || C::format == CubeFormat::ND_ALIGN ||
                    C::format == CubeFormat::NZ,
                "the simulator's Matmul stores C only in CubeFormat::ND, ND_ALIGN or NZ");
  return true;
}

constexpr MatmulOutputFormat output_format(CubeFormat format, bool split_channels) {
  if (format == CubeFormat::NZ)
    return split_channels ? MatmulOutputFormat::kNzSplitChannels : MatmulOutputFormat::kNz;
  return format == CubeFormat::ND ? MatmulOutputFormat::kNd : MatmulOutputFormat::kNdAligned;
}

template <class A, class B, class C, class Bias, const auto& kConfig, class CallBack,
          bool kIsClient>
constexpr MatmulTraits matmul_traits() {
  constexpr MatmulConfig config = AscendC::ToMatmulConfig(kConfig);
  constexpr bool is_int4 = std::is_same_v<typename A::T, Int4>;
  static_assert(check_matmul_types<A, B, C, kIsClient>());
  static_assert(
      !config.intraBlockPartSum && !config.enableMixDualMaster &&
          config.decompMode == DecompressionMode::DECOMP_NONE,
      "the simulator's Matmul lacks intraBlockPartSum, enableMixDualMaster and decompMode");
  static_assert(!config.enableRelu || kIsA5, "only ascend950 has MatmulConfig's enableRelu");
  static_assert(std::is_same_v<CallBack, AscendC::MatmulCallBackFunc<>> ||
                    (!kIsClient && A::layout == LayoutMode::NONE),
                "the simulator calls a MatmulCallBackFunc only on a cube core (with MatmulImpl or "
                "ASCENDC_CUBE_ONLY), and not for batches");
  return {is_int4 ? ElementType::kInt8 : element_type_of<typename A::T>,
          is_int4 ? 4 : 8 * static_cast<int>(sizeof(typename A::T)),
          element_type_of<typename C::T>,
          element_type_of<typename Bias::T>,
          {A::isTrans, A::format == CubeFormat::NZ, A::layout, CallBack::CopyA1Ptr},
          {B::isTrans, B::format == CubeFormat::NZ, B::layout, CallBack::CopyB1Ptr},
          output_format(C::format, config.isEnableChannelSplit),
          C::layout,
          space_of(C::pos) == Space::kGm,
          CallBack::DataCopyOutPtr,
          config,
          is_whole_tiling(kConfig) && config.doMultiDataLoad,
          kIsClient,
          kIsA5};
}

}  // namespace comm_ops::sim
