#pragma once

#include "ascendc/host_api/tiling/template_argument.h"

#define LAST_MODE 40

struct WrappedTiling {
  float offset;
};

ASCENDC_TPL_ARGS_DECL(Wrapped, ASCENDC_TPL_BOOL_DECL(LARGE, 0, 1),
                      ASCENDC_TPL_UINT_DECL(MODE, ASCENDC_TPL_4_BW, ASCENDC_TPL_UI_MIX, 1, 2, 6,
                                            LAST_MODE));
ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_BOOL_SEL(LARGE, 0),
                                     ASCENDC_TPL_UINT_SEL(MODE, ASCENDC_TPL_UI_RANGE, 1, 2, 4)),
                ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_BOOL_SEL(LARGE, 1),
                                     ASCENDC_TPL_UINT_SEL(MODE, ASCENDC_TPL_UI_LIST, LAST_MODE)));
