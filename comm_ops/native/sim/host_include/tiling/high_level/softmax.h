// Scratch sizes and tilings of SoftMax and its kin. Rows run along the shape's last dimension.
#pragma once

#include "graph/tensor.h"
#include "tiling/high_level/tiling_classes.h"

namespace AscendC {

using FilledSoftMaxTiling = comm_ops::host::Filled<tiling::SoftMaxTiling>;

uint32_t GetSoftMaxMaxTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource);
uint32_t GetSoftMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource);
void SoftMaxTilingFunc(const ge::Shape& shape, uint32_t typeSize, uint32_t scratchBytes,
                       FilledSoftMaxTiling result);

uint32_t GetLogSoftMaxMaxTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource);
uint32_t GetLogSoftMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource);
void LogSoftMaxTilingFunc(const ge::Shape& shape, uint32_t typeSize, uint32_t scratchBytes,
                          comm_ops::host::Filled<tiling::LogSoftMaxTiling> result);

uint32_t GetSoftMaxFlashMaxTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isUpdate,
                                   bool isReuseSource);
uint32_t GetSoftMaxFlashMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isUpdate,
                                   bool isReuseSource);
void SoftMaxFlashTilingFunc(const ge::Shape& shape, uint32_t typeSize, uint32_t scratchBytes,
                            FilledSoftMaxTiling result, bool isUpdate = false);

uint32_t GetSoftMaxGradMaxTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isFront,
                                  bool isReuseSource);
uint32_t GetSoftMaxGradMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isFront,
                                  bool isReuseSource);
void SoftMaxGradTilingFunc(const ge::Shape& shape, uint32_t typeSize, uint32_t scratchBytes,
                           FilledSoftMaxTiling result, bool isFront = false);

// `sumSize` is that of the type of the sums and maxima. `isUnspread` is for
// SOFTMAX_OUTPUT_WITHOUT_BRC.
uint32_t GetSoftMaxFlashV2MaxTmpSize(const ge::Shape& shape, uint32_t typeSize, uint32_t sumSize,
                                     bool isUpdate, bool isBasicBlock = false,
                                     bool isUnspread = false);
uint32_t GetSoftMaxFlashV2MinTmpSize(const ge::Shape& shape, uint32_t typeSize, uint32_t sumSize,
                                     bool isUpdate, bool isBasicBlock = false,
                                     bool isUnspread = false);
void SoftMaxFlashV2TilingFunc(const ge::Shape& shape, uint32_t typeSize, uint32_t sumSize,
                              uint32_t scratchBytes, FilledSoftMaxTiling result, bool isUpdate,
                              bool isBasicBlock = false, bool isUnspread = false);

void GetSoftMaxFlashV3MaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, uint32_t sumSize,
                                    uint32_t& most, uint32_t& least, bool isUpdate,
                                    bool isBasicBlock = false);
void SoftMaxFlashV3TilingFunc(const ge::Shape& shape, uint32_t typeSize, uint32_t sumSize,
                              uint32_t scratchBytes, FilledSoftMaxTiling result, bool isUpdate,
                              bool isBasicBlock = false);

bool IsBasicBlockInSoftMax(const optiling::SoftMaxTiling& plan, uint32_t typeSize = 2);
bool IsBasicBlockInSoftMax(const tiling::SoftMaxTiling& plan, uint32_t typeSize = 2);

}  // namespace AscendC
