// The host's size and tiling functions, for ctypes. Each gives the most and the least scratch.
#include "tiling/tiling_api.h"

using namespace AscendC;

#define SIZES(name, ...)                                                                  \
  extern "C" void name(const int64_t* dims, int rank, [[maybe_unused]] const uint32_t* n, \
                       uint32_t* sizes, [[maybe_unused]] void* result) {                  \
    [[maybe_unused]] const ge::Shape shape({dims, dims + rank});                          \
    [[maybe_unused]] const platform_ascendc::PlatformAscendC platform(nullptr);           \
    [[maybe_unused]] uint32_t &most = sizes[0], &least = sizes[1];                        \
    __VA_ARGS__;                                                                          \
  }

// The tiling is made for the least scratch, plus the last number.
#define PLAN(Type) (*static_cast<tiling::Type*>(result))
#define ROOM (least + n[7])

// clang-format off
#define PLAIN(Name, ...) SIZES(Name, Get##Name##MaxMinTmpSize(shape, n[0], false, most, least))
COMM_OPS_SCRATCH_COPIES(PLAIN)
PLAIN(Acosh,) PLAIN(Axpy,) PLAIN(Exp,) PLAIN(Lgamma,) PLAIN(Log2,) PLAIN(ReGlu,) PLAIN(Clamp,)
SIZES(Gelu, GetGeluMaxMinTmpSize(shape, n[0], most, least))
SIZES(SwiGLU, GetSwiGLUMaxMinTmpSize(shape, n[0], most, least, false))
SIZES(Round, GetRoundMaxMinTmpSize(platform, shape, n[0], false, most, least))
SIZES(Power, GetPowerMaxMinTmpSize(shape, shape, false, n[0], false, most, least))
SIZES(Cube, GetPowerMaxMinTmpSize(shape, ge::Shape({1}), false, n[0], false, most, least))
#define FOLD(Name) SIZES(Reduce##Name, GetReduce##Name##MaxMinTmpSize(                       \
    shape, ge::DataType(n[0]), ReducePattern(n[1]), true, false, most, least))
COMM_OPS_PATTERN_REDUCTIONS(FOLD)
SIZES(Sum, GetSumMaxMinTmpSize(dims[0], n[0], false, most, least))
SIZES(Mean, GetMeanMaxMinTmpSize(dims[0], n[0], 4, false, most, least))
SIZES(CumSum, GetCumSumMaxMinTmpSize(shape, n[0], true, false, most, least))
SIZES(Broadcast, GetBroadCastMaxMinTmpSize(platform, ge::Shape({n[1], n[2]}), shape, n[0], false, most, least))
    
SIZES(SoftMax, least = GetSoftMaxMinTmpSize(shape, n[0], false); most = GetSoftMaxMaxTmpSize(shape, n[0], false);
      optiling::SoftMaxTiling with_setters; SoftMaxTilingFunc(shape, n[0], ROOM, with_setters);
      with_setters.SaveToBuffer(result, with_setters.GetDataSize()))
SIZES(SoftmaxFlash, least = GetSoftMaxFlashMinTmpSize(shape, n[0], true, false);
      SoftMaxFlashTilingFunc(shape, n[0], ROOM, PLAN(SoftMaxTiling), true))
SIZES(SoftmaxFlashV2, least = GetSoftMaxFlashV2MinTmpSize(shape, n[0], 4, true);
      SoftMaxFlashV2TilingFunc(shape, n[0], 4, ROOM, PLAN(SoftMaxTiling), true))
SIZES(SoftmaxFlashV3, GetSoftMaxFlashV3MaxMinTmpSize(shape, 2, 4, most, least, true);
      SoftMaxFlashV3TilingFunc(shape, 2, 4, ROOM, PLAN(SoftMaxTiling), true))
SIZES(SoftmaxGrad, least = GetSoftMaxGradMinTmpSize(shape, n[0], false, false);
      SoftMaxGradTilingFunc(shape, n[0], ROOM, PLAN(SoftMaxTiling)))

#define ORIGINAL ge::Shape({dims[0], dims[1], n[1]})
SIZES(RmsNorm, GetRmsNormMaxMinTmpSize(shape, n[0], most, least);
      GetRmsNormTilingInfo(shape, ORIGINAL, ROOM, n[0], PLAN(RmsNormTiling)))
SIZES(DeepNorm, GetDeepNormMaxMinTmpSize(shape, n[0], false, false, most, least);
      GetDeepNormTilingInfo(shape, ORIGINAL, ROOM, n[0], false, false, PLAN(DeepNormTiling)))
SIZES(BatchNorm, GetBatchNormMaxMinTmpSize(shape, shape, n[0], false, most, least);
      GetBatchNormNDTilingInfo(shape, shape, ROOM, n[0], false, PLAN(BatchNormTiling)))
SIZES(GroupNorm, GetGroupNormMaxMinTmpSize(shape, n[0], false, n[1], most, least);
      GetGroupNormNDTilingInfo(shape, ROOM, n[0], false, n[1], PLAN(GroupNormTiling)))
#define LAYER_NORM(Name) SIZES(Name, Get##Name##MaxMinTmpSize(shape, n[0], n[1], most, least); \
      Get##Name##NDTilingInfo(shape, ROOM, n[0], n[1], PLAN(Name##Tiling)))
LAYER_NORM(LayerNorm) LAYER_NORM(LayerNormGrad) LAYER_NORM(LayerNormGradBeta)
SIZES(LayerNormRstd, GetLayerNormMaxMinTmpSize(shape, n[0], false, true, false, most, least);
      GetLayerNormNDTilingInfo(shape, ROOM, n[0], false, true, PLAN(LayerNormSeparateTiling)))

SIZES(AscendQuant, GetAscendQuantMaxMinTmpSize(shape, n[0], most, least))
SIZES(AscendDequant, GetAscendDequantMaxMinTmpSize(shape, 4, most, least))
SIZES(AscendAntiQuant, GetAscendAntiQuantMaxMinTmpSize(shape, ge::Shape({n[2]}), n[1], ge::DT_INT8,
                                                       ge::DataType(n[0]), most, least))
SIZES(TopK, GetTopKMaxMinTmpSize(platform, dims[1], dims[0], false, n[4], TopKMode(n[2]), n[3], n[0], most, least);
      TopKTilingFunc(platform, dims[1], dims[0], n[1], n[0], n[4], TopKMode(n[2]), n[3], PLAN(TopkTiling)))
SIZES(Transpose, GetConfusionTransposeMaxMinTmpSize(shape, n[0], n[1], most, least);
      GetTransposeTilingInfo(shape, ROOM, n[0], n[1], PLAN(ConfusionTransposeTiling)))
SIZES(TransData, GetTransDataMaxMinTmpSize(platform, shape, shape, ge::DT_FLOAT16, {DataFormat::NCDHW, DataFormat(n[0])}, most, least))
SIZES(Pad, GetPadMaxMinTmpSize(shape, n[0], most, least);
      PadTilingFunc(shape, ge::Shape({dims[0], n[1]}), ROOM, n[0], PLAN(PadTiling)))
SIZES(UnPad, GetUnPadMaxMinTmpSize(platform, shape, n[0], most, least);
      UnPadTilingFunc(shape, ROOM, n[0], PLAN(UnPadTiling)))
SIZES(Select, GetSelectMaxMinTmpSize(shape, ge::Shape({1}), n[0], ge::Shape({dims[0], n[1]}), 1, false, most, least))
SIZES(DropOut, GetDropOutMaxMinTmpSize(shape, n[0], false, most, least))
    // clang-format on
