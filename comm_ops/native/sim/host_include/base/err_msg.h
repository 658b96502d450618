// Errors for the caller, who reads them with aclGetRecentErrMsg.
#pragma once

#include "comm_ops_host/log.h"

#define REPORT_INNER_ERR_MSG(code, ...) \
  ((void)(code), ::comm_ops::host::Report(__FILE__, __LINE__, __VA_ARGS__))
#define REPORT_INNER_ERROR REPORT_INNER_ERR_MSG
#define REPORT_CALL_ERROR REPORT_INNER_ERR_MSG
