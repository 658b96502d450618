#pragma once

#include "ascendc/host_api/tiling/template_argument.h"

struct CbrtTiling {
  int32_t unused;
  int32_t list[2];
  struct Part {
    int32_t value;
  } part;
};

#ifdef ASCENDC_TPL_KERNEL
#define FLOAT_TYPES C_DT_FLOAT, C_DT_FLOAT16
#else
#define FLOAT_TYPES 0, 1
#endif
#define TASK_TYPES ASCENDC_TPL_AIV_ONLY, ASCENDC_TPL_AIC_ONLY, ASCENDC_TPL_MIX_AIC_1_2

ASCENDC_TPL_ARGS_DECL(Cbrt, ASCENDC_TPL_KERNEL_TYPE_DECL(TASK, TASK_TYPES),
                      ASCENDC_TPL_DATATYPE_DECL(X, FLOAT_TYPES, ASCENDC_TPL_INPUT(0)));
ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_SHARED_KERNEL_TYPE_SEL(TASK, TASK_TYPES),
                                     ASCENDC_TPL_DATATYPE_SEL(X, FLOAT_TYPES)));
