// Parts of Ascend C that the simulator lacks on purpose. Using one is a build error that names it.
#pragma once

#include "sim/cube_loads.h"
#include "sim/cube_results.h"

namespace AscendC {

#define COMM_OPS_SIM_UNSUPPORTED(Name, kind, advice)                                  \
  template <class... Explicit, class... Arguments>                                    \
  void Name(const Arguments&...) {                                                    \
    static_assert(sim::kNever<Arguments...>,                                          \
                  #Name " is " kind ", which the simulator does not support" advice); \
  }
COMM_OPS_SIM_UNSUPPORTED(Conv2D, "a convolution instruction", "")
COMM_OPS_SIM_UNSUPPORTED(LoadImageToLocal, "a convolution instruction", "")
COMM_OPS_SIM_UNSUPPORTED(LoadDataUnzip, "a call of older chips", "")
COMM_OPS_SIM_UNSUPPORTED(LoadDataWithStride, "a low-level Cube instruction of ascend950", "")
COMM_OPS_SIM_UNSUPPORTED(Gemm, "a call of older chips", "; use Mmad or the Matmul API")
COMM_OPS_SIM_UNSUPPORTED(SetFixPipeClipRelu, "a call of other chips", "")
COMM_OPS_SIM_UNSUPPORTED(SetFixPipeAddr, "a call of other chips", "")
COMM_OPS_SIM_UNSUPPORTED(MmadMx, "a low-level Cube instruction of ascend950", "")
#undef COMM_OPS_SIM_UNSUPPORTED

// Templates for ascend950 fill these in, also in kernels that never use those templates.
template <CO2Layout = CO2Layout::ROW_MAJOR>
struct FixpipeParamsArch3510 : FixpipeParamsV220 {
  uint8_t dualDstCtl = 0;
  bool subBlockId = false;
  struct {
    uint16_t ndNum = 1, srcNdStride = 0, dnNum = 1, srcNzMatrixStride = 0, srcNzC0Stride = 0;
    uint32_t dstNdStride = 0, dstDnMatrixStride = 0;
  } params;
};
template <CO2Layout kFormat = CO2Layout::ROW_MAJOR>
struct FixpipeParamsC310 : FixpipeParamsArch3510<kFormat> {};

template <class T, class U, const FixpipeConfig& = CFG_ROW_MAJOR, template <class> class Target,
          CO2Layout kFormat>
void Fixpipe(const Target<T>&, const LocalTensor<U>&, const FixpipeParamsArch3510<kFormat>&) {
  static_assert(sim::kNever<T>,
                "Fixpipe with FixpipeParamsArch3510 is a low-level Cube instruction of ascend950, "
                "which the simulator does not support; use the Matmul API");
}

struct LoadData2DParamsV2 {
  uint32_t mStartPosition = 0, kStartPosition = 0;
  uint16_t mStep = 0, kStep = 0;
  int32_t srcStride = 0;
  uint16_t dstStride = 0;
  bool ifTranspose = false;
  uint8_t sid = 0;
};

template <class T, template <class> class Source, class Params,
          std::enable_if_t<std::is_same_v<Params, LoadData2DParamsV2>, int> = 0>
void LoadData(const LocalTensor<T>&, const Source<T>&, const Params&) {
  static_assert(sim::kNever<T>,
                "LoadData with LoadData2DParamsV2 is an instruction of ascend950, which the "
                "simulator does not support; ascend910b and ascend910_93 take LoadData2DParams");
}

template <class T>
struct LoadData3DParamsV1 {
  static_assert(sim::kNever<T>,
                "LoadData3DParamsV1 is for a convolution instruction of older chips, which the "
                "simulator does not support; use LoadData3DParamsV2");
};

}  // namespace AscendC
