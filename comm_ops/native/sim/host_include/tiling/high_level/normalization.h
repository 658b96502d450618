// Scratch sizes and tilings of the normalisations. A tiling function that fails leaves its result
// as it is.
#pragma once

#include "graph/tensor.h"
#include "tiling/high_level/tiling_classes.h"

namespace AscendC {

// Shapes are {B, S, H}; `original` is without the padding.
bool GetRmsNormMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, uint32_t& most,
                             uint32_t& least, bool isBasicBlock = false);
bool GetRmsNormTilingInfo(const ge::Shape& shape, const ge::Shape& original, uint32_t scratchBytes,
                          uint32_t typeSize, comm_ops::host::Filled<tiling::RmsNormTiling> result,
                          bool isBasicBlock = false);
bool GetDeepNormMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource,
                              bool isBasicBlock, uint32_t& most, uint32_t& least);
bool GetDeepNormTilingInfo(const ge::Shape& shape, const ge::Shape& original, uint32_t scratchBytes,
                           uint32_t typeSize, bool isReuseSource, bool isBasicBlock,
                           comm_ops::host::Filled<tiling::DeepNormTiling> result);
bool GetBatchNormMaxMinTmpSize(const ge::Shape& shape, const ge::Shape& original, uint32_t typeSize,
                               bool isReuseSource, uint32_t& most, uint32_t& least,
                               bool isBasicBlock = false);
bool GetBatchNormNDTilingInfo(const ge::Shape& shape, const ge::Shape& original,
                              uint32_t scratchBytes, uint32_t typeSize, bool isReuseSource,
                              comm_ops::host::Filled<tiling::BatchNormTiling> result,
                              bool isBasicBlock = false);

// Shapes are {B, S, H, H without its padding}.
#define COMM_OPS_LAYER_NORM(Name)                                                                \
  void Get##Name##MaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource,   \
                                uint32_t& most, uint32_t& least);                                \
  void Get##Name##NDTilingInfo(const ge::Shape& shape, uint32_t scratchBytes, uint32_t typeSize, \
                               bool isReuseSource,                                               \
                               comm_ops::host::Filled<tiling::Name##Tiling> result);
COMM_OPS_LAYER_NORM(LayerNorm)
COMM_OPS_LAYER_NORM(LayerNormGrad)
COMM_OPS_LAYER_NORM(LayerNormGradBeta)
#undef COMM_OPS_LAYER_NORM
// The spelling of older releases.
void GetLayerNormNDTillingInfo(const ge::Shape& shape, uint32_t scratchBytes, uint32_t typeSize,
                               bool isReuseSource,
                               comm_ops::host::Filled<tiling::LayerNormTiling> result);

// Shapes are {rows, length}.
void GetLayerNormMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource,
                               bool isComputeRstd, bool isOnlyOutput, uint32_t& most,
                               uint32_t& least);
void GetLayerNormNDTilingInfo(const ge::Shape& shape, uint32_t scratchBytes, uint32_t typeSize,
                              bool isReuseSource, bool isComputeRstd,
                              comm_ops::host::Filled<tiling::LayerNormSeparateTiling> result);
void GetNormalizeMaxMinTmpSize(const ge::Shape& shape, uint32_t weightSize, uint32_t typeSize,
                               bool isReuseSource, bool isComputeRstd, bool isOnlyOutput,
                               uint32_t& most, uint32_t& least);
void GetWelfordUpdateMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, uint32_t meanSize,
                                   bool isReuseSource, bool isInplace, uint32_t& most,
                                   uint32_t& least);
void GetWelfordFinalizeMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource,
                                     uint32_t& most, uint32_t& least);

// Shapes are {N, C, H, W}.
void GetGroupNormMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource,
                               uint32_t groups, uint32_t& most, uint32_t& least);
void GetGroupNormNDTilingInfo(const ge::Shape& shape, uint32_t scratchBytes, uint32_t typeSize,
                              bool isReuseSource, uint32_t groups,
                              comm_ops::host::Filled<tiling::GroupNormTiling> result);

}  // namespace AscendC
