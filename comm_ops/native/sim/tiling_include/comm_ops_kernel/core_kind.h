// Makes the kind of core a constant, in a unit that is compiled for one kind.
#pragma once

#include "sim/language.h"

#undef g_coreType
#undef ASCEND_IS_AIC
#undef ASCEND_IS_AIV

#ifdef __DAV_CUBE__
constexpr int32_t g_coreType = AscendC::AIC;
#else
constexpr int32_t g_coreType = AscendC::AIV;
#endif

#ifdef COMM_OPS_CORE_KIND_AS_A_VALUE
#define ASCEND_IS_AIC (g_coreType == ::AscendC::AIC)
#define ASCEND_IS_AIV (g_coreType == ::AscendC::AIV)
#else
// `if ASCEND_IS_AIV {` is an `if constexpr`, so a template drops the other kind's branch.
#define ASCEND_IS_AIC constexpr(g_coreType == ::AscendC::AIC)
#define ASCEND_IS_AIV constexpr(g_coreType == ::AscendC::AIV)
#endif
