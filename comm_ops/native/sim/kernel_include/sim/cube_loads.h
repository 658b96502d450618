// What fills the Cube's memories: LoadData in its forms, Fill, and the bias's way into its table.
// DataCopy into L1 is in copy.h and copy_layouts.h.
#pragma once

#include "sim/copy_layouts.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

// Each repeat takes one unit of the source: a fractal, or for load_squares a square of them.
struct FractalRun {
  Count first, repeats, source_stride;  // in units
  Count target_gap, fractal_gap;        // in fractals: between repeats, and within one
  bool descends;
};

// A part of the matrix that has a row for each place of a filter on a feature map.
struct Patches {
  Count channels;
  Count columns, rows, first_column, first_row;
  // As the chip packs them: the stride, the size and the dilation, each across and then down.
  uint64_t filter;
  bool is_wide, is_tall;  // the filter's size is 256 more
  bool transposes;
  bool uses_right_map;
};

enum class LoadRegister : uint8_t { kLeftMap, kRightMap, kPadding, kRepeat, kBoundary };

void load_fractals(const Call& call, const View& target, const View& source, const FractalRun& run,
                   bool transposes);
void load_squares(const Call& call, const View& target, const View& source, const FractalRun& run);
void load_patches(const Call& call, const View& target, const View& source, const Patches& patches);
void set_load_register(const Call& call, LoadRegister name, uint64_t bits);
void set_feature_map(const Call& call, LoadRegister name, const Count& height, const Count& width,
                     const uint8_t* paddings);
// A block is 32 bytes in L1 and a fractal in L0. `pattern` is repeated.
void fill_blocks(const Call& call, const View& target, const Count& repeats, const Count& blocks,
                 const Count& gap, uint32_t pattern);
// For an option that CANN does not hand to the chip on this path.
void warn_of_ignored(const Call& call, const char* option);

template <class T>
uint32_t pattern_of(const T& value) {
  return bits_of(value) * (sizeof(T) == 1 ? 0x01010101 : sizeof(T) == 2 ? 0x00010001 : 1);
}

template <class T>
constexpr void require_cube_type() {
  static_assert(!kIsA5 || kNever<T>,
                "the simulator has LoadData and the other low-level Cube instructions only for "
                "ascend910b and ascend910_93; use the Matmul API");
  static_assert(sizeof(T) <= 4, "the Cube's loads take elements of at most 32 bits");
}

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

struct LoadData2DParams {
  LoadData2DParams() {}
  LoadData2DParams(sim::Narrow16 first, sim::Narrow8 repeats, sim::Narrow16 sourceStride,
                   uint8_t stream, sim::Narrow16 targetGap, bool transposes, uint8_t descends)
      : startIndex(first),
        dstGap(targetGap),
        srcStride(sourceStride),
        ifTranspose(transposes),
        repeatTimes(repeats),
        sid(stream),
        addrMode(descends) {}

  sim::Field16 startIndex{}, dstGap{}, srcStride{};
  bool ifTranspose = false;
  sim::Field8 repeatTimes{};
  uint8_t sid = 0, addrMode = 0;
};
using LoadData2dParams = LoadData2DParams;

struct LoadData2dTransposeParams {
  LoadData2dTransposeParams() {}
  LoadData2dTransposeParams(sim::Narrow16 first, sim::Narrow8 repeats, sim::Narrow16 sourceStride,
                            sim::Narrow16 targetGap, sim::Narrow16 fractalGap, uint8_t descends = 0)
      : startIndex(first),
        repeatTimes(repeats),
        srcStride(sourceStride),
        dstGap(targetGap),
        dstFracGap(fractalGap),
        addrMode(descends) {}

  sim::Field16 startIndex{};
  sim::Field8 repeatTimes{};
  sim::Field16 srcStride{}, dstGap{}, dstFracGap{};
  uint8_t addrMode = 0;
};

template <class T>
struct LoadData3DParamsV2 {
  LoadData3DParamsV2() {}
  LoadData3DParamsV2(const uint8_t* paddings, sim::Narrow16 height, sim::Narrow16 width,
                     sim::Narrow16 channels, sim::Narrow16 columns, sim::Narrow16 rows,
                     sim::Narrow16 firstColumn, sim::Narrow16 firstRow, uint8_t strideAcross,
                     uint8_t strideDown, uint8_t filterWidth, uint8_t filterHeight,
                     uint8_t dilationAcross, uint8_t dilationDown, bool transposes, bool smallK,
                     T padding, bool isWide = false, bool isTall = false, bool usesRightMap = false)
      : padList{paddings[0], paddings[1], paddings[2], paddings[3]},
        l1H(height),
        l1W(width),
        channelSize(channels),
        kExtension(columns),
        mExtension(rows),
        kStartPt(firstColumn),
        mStartPt(firstRow),
        strideW(strideAcross),
        strideH(strideDown),
        filterW(filterWidth),
        filterH(filterHeight),
        dilationFilterW(dilationAcross),
        dilationFilterH(dilationDown),
        enTranspose(transposes),
        enSmallK(smallK),
        padValue(padding),
        filterSizeW(isWide),
        filterSizeH(isTall),
        fMatrixCtrl(usesRightMap) {}

  uint8_t padList[PAD_SIZE] = {};
  sim::Field16 l1H{}, l1W{}, channelSize{}, kExtension{}, mExtension{}, kStartPt{}, mStartPt{};
  uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1;
  uint8_t dilationFilterW = 1, dilationFilterH = 1;
  bool enTranspose = false, enSmallK = false;
  T padValue = 0;
  bool filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
};

struct LoadData3DParamsV2Pro {
  LoadData3DParamsV2Pro() {}
  LoadData3DParamsV2Pro(sim::Narrow16 channels, bool transposes, bool smallK, bool isWide,
                        bool isTall, bool usesRightMap, uint64_t extent, uint64_t filter)
      : channelSize(channels),
        enTranspose(transposes),
        enSmallK(smallK),
        filterSizeW(isWide),
        filterSizeH(isTall),
        fMatrixCtrl(usesRightMap),
        extConfig(extent),
        filterConfig(filter) {}

  sim::Field16 channelSize{};
  bool enTranspose = false, enSmallK = false;
  bool filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
  uint64_t extConfig = 0, filterConfig = 0x0101'0101'0101;
};

struct IsResetLoad3dConfig {
  constexpr IsResetLoad3dConfig(bool setsMap, bool setsPadding)
      : isSetFMatrix(setsMap), isSetPadding(setsPadding) {}

  bool isSetFMatrix, isSetPadding;
};
inline constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG = {true, true};

enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };

struct LoadDataRepeatParam {
  LoadDataRepeatParam() {}
  LoadDataRepeatParam(uint16_t stride, uint8_t repeats, uint8_t goesAcross)
      : repeatStride(stride), repeatTime(repeats), repeatMode(goesAcross) {}

  uint16_t repeatStride = 0;
  uint8_t repeatTime = 1, repeatMode = 0, reserved = 0;
};

template <class T>
struct InitConstValueParams {
  InitConstValueParams() {}
  InitConstValueParams(sim::Narrow16 repeats, sim::Narrow16 blocks, sim::Narrow16 gap, T value)
      : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value) {}
  InitConstValueParams(sim::Narrow16 repeats, T value) : repeatTimes(repeats), initValue(value) {}

  sim::Field16 repeatTimes{}, blockNum{}, dstGap{};
  T initValue = 0;
};

#define COMM_OPS_SIM_LOAD_2D(Source)                                                              \
  template <class T>                                                                              \
  void LoadData(const LocalTensor<T>& dst, const Source<T>& src, const LoadData2DParams& run,     \
                sim::Site site = sim::Site()) {                                                   \
    sim::require_cube_type<T>();                                                                  \
    const sim::View target = dst.view();                                                          \
    const bool descends = run.addrMode != 0 && target.space == sim::Space::kL1;                   \
    if (run.addrMode != 0 && !descends) sim::warn_of_ignored({"LoadData", site}, "addrMode");     \
    sim::load_fractals({"LoadData", site}, target, src.view(),                                    \
                       {run.startIndex, run.repeatTimes, run.srcStride, run.dstGap, 0, descends}, \
                       run.ifTranspose);                                                          \
  }
COMM_OPS_SIM_LOAD_2D(LocalTensor)
COMM_OPS_SIM_LOAD_2D(GlobalTensor)
#undef COMM_OPS_SIM_LOAD_2D

template <class T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                           const LoadData2dTransposeParams& run, sim::Site site = sim::Site()) {
  sim::require_cube_type<T>();
  const sim::Call call = {"LoadDataWithTranspose", site};
  if (run.addrMode != 0) sim::warn_of_ignored(call, "addrMode");
  sim::load_squares(
      call, dst.view(), src.view(),
      {run.startIndex, run.repeatTimes, run.srcStride, run.dstGap, run.dstFracGap, false});
}

inline void SetFmatrix(sim::Narrow16 height, sim::Narrow16 width, const uint8_t* paddings,
                       FmatrixMode side, sim::Site site = sim::Site()) {
  sim::set_feature_map({"SetFmatrix", site}, static_cast<sim::LoadRegister>(side), height, width,
                       paddings);
}
inline void Load3DSetFMatrixCal(sim::Narrow16 height, sim::Narrow16 width, const uint8_t* paddings,
                                sim::Site site = sim::Site()) {
  SetFmatrix(height, width, paddings, FmatrixMode::FMATRIX_LEFT, site);
}

template <class T>
void SetLoadDataPaddingValue(T value, sim::Site site = sim::Site()) {
  sim::set_load_register({"SetLoadDataPaddingValue", site}, sim::LoadRegister::kPadding,
                         sim::pattern_of(value));
}

inline void SetLoadDataRepeat(const LoadDataRepeatParam& repeat, sim::Site site = sim::Site()) {
  sim::set_load_register(
      {"SetLoadDataRepeat", site}, sim::LoadRegister::kRepeat,
      repeat.repeatStride | repeat.repeatTime << 16 | uint64_t{repeat.repeatMode} << 24);
}

inline void SetLoadDataBoundary(uint32_t bytes, sim::Site site = sim::Site()) {
  sim::set_load_register({"SetLoadDataBoundary", site}, sim::LoadRegister::kBoundary, bytes);
}

template <class T, const IsResetLoad3dConfig& kConfig = IS_RESER_LOAD3D_DEFAULT_CONFIG>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
              const LoadData3DParamsV2<T>& part, sim::Site site = sim::Site()) {
  sim::require_cube_type<T>();
  const sim::Call call = {"LoadData", site};
  if constexpr (kConfig.isSetFMatrix) {
    sim::set_feature_map(call, sim::LoadRegister::kLeftMap, part.l1H, part.l1W, part.padList);
  }
  if constexpr (kConfig.isSetPadding) SetLoadDataPaddingValue(part.padValue, site);
  const uint8_t filter[8] = {part.strideW, part.strideH,         part.filterW,
                             part.filterH, part.dilationFilterW, part.dilationFilterH};
  sim::load_patches(call, dst.view(), src.view(),
                    {part.channelSize, part.kExtension, part.mExtension, part.kStartPt,
                     part.mStartPt, sim::bits_of(filter), part.filterSizeW, part.filterSizeH,
                     part.enTranspose, part.fMatrixCtrl});
}

template <class T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
              const LoadData3DParamsV2Pro& part, sim::Site site = sim::Site()) {
  sim::require_cube_type<T>();
  const uint64_t extent = part.extConfig;
  sim::load_patches({"LoadData", site}, dst.view(), src.view(),
                    {part.channelSize, uint16_t(extent), uint16_t(extent >> 16),
                     uint16_t(extent >> 32), uint16_t(extent >> 48), part.filterConfig,
                     part.filterSizeW, part.filterSizeH, part.enTranspose, part.fMatrixCtrl});
}

#define COMM_OPS_SIM_FILL(Name)                                                               \
  template <class T>                                                                          \
  void Name(const LocalTensor<T>& dst, const InitConstValueParams<sim::Same<T>>& fill,        \
            sim::Site site = sim::Site()) {                                                   \
    COMM_OPS_SIM_REQUIRE(Name, T, sim::kTypes16And32);                                        \
    sim::fill_blocks({#Name, site}, dst.view(), fill.repeatTimes, fill.blockNum, fill.dstGap, \
                     sim::pattern_of(fill.initValue));                                        \
  }
COMM_OPS_SIM_FILL(Fill)
COMM_OPS_SIM_FILL(InitConstValue)
#undef COMM_OPS_SIM_FILL

// The one copy that converts: a half bias becomes float on its way into the bias table.
template <class T, class U, std::enable_if_t<!std::is_same_v<T, U>, int> = 0>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& params,
              sim::Site site = sim::Site()) {
  static_assert(std::is_same_v<T, float> && std::is_same_v<U, half>,
                "DataCopy needs one element type, but for half into the bias table's float");
  sim::copy_aligned({"DataCopy", site}, dst.view(), src.view(),
                    {params.blockCount, params.blockLen, params.srcStride, params.dstStride});
}

}  // namespace AscendC
