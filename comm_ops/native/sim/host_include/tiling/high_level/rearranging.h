// Scratch sizes and tilings of Transpose, TransData, Pad, UnPad and TopK.
#pragma once

#include "graph/tensor.h"
#include "kernel_tiling/high_level_modes.h"
#include "tiling/high_level/tiling_classes.h"
#include "tiling/platform/platform_ascendc.h"

// A source that launches kernels shares DataFormat and TransDataConfig with them.
#ifdef COMM_OPS_DIRECT_LAUNCH
#include "sim/high_level/formats.h"
#endif

namespace AscendC {

using FilledTransposeTiling = comm_ops::host::Filled<tiling::ConfusionTransposeTiling>;

// `type` is the kernel's TransposeType. Each function has its older name too.
void GetTransposeMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, uint32_t type,
                               uint32_t& most, uint32_t& least);
void GetTransposeTilingInfo(const ge::Shape& shape, uint32_t scratchBytes, uint32_t typeSize,
                            uint32_t type, FilledTransposeTiling result);
inline constexpr auto GetConfusionTransposeMaxMinTmpSize = GetTransposeMaxMinTmpSize;
inline constexpr auto GetConfusionTransposeTilingInfo = GetTransposeTilingInfo;
void GetConfusionTransposeOnlyTilingInfo(const ge::Shape& shape, uint32_t scratchBytes,
                                         uint32_t typeSize, FilledTransposeTiling result);

#ifndef COMM_OPS_DIRECT_LAUNCH
enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D };

struct TransDataConfig {
  DataFormat srcFormat;
  DataFormat dstFormat;
};
#endif

bool GetTransDataMaxMinTmpSize(const platform_ascendc::PlatformAscendC& platform,
                               const ge::Shape& source, const ge::Shape& target, ge::DataType type,
                               const TransDataConfig& config, uint32_t& most, uint32_t& least);

void GetPadMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, uint32_t& most,
                         uint32_t& least);
void PadTilingFunc(const ge::Shape& shape, const ge::Shape& original, uint32_t scratchBytes,
                   uint32_t typeSize, comm_ops::host::Filled<tiling::PadTiling> result);
void GetUnPadMaxMinTmpSize(const platform_ascendc::PlatformAscendC& platform,
                           const ge::Shape& shape, uint32_t typeSize, uint32_t& most,
                           uint32_t& least);
void UnPadTilingFunc(const ge::Shape& shape, uint32_t scratchBytes, uint32_t typeSize,
                     comm_ops::host::Filled<tiling::UnPadTiling> result);

bool GetTopKMaxMinTmpSize(const platform_ascendc::PlatformAscendC& platform, int32_t length,
                          int32_t rows, bool isReuseSource, bool hasIndices, TopKMode mode,
                          bool isLargest, uint32_t typeSize, uint32_t& most, uint32_t& least);
bool TopKTilingFunc(const platform_ascendc::PlatformAscendC& platform, int32_t length, int32_t rows,
                    int32_t k, uint32_t typeSize, bool hasIndices, TopKMode mode, bool isLargest,
                    comm_ops::host::Filled<tiling::TopkTiling> result);

}  // namespace AscendC
