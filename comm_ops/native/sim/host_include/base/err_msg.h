// Errors for the caller, who reads them with aclGetRecentErrMsg.
#pragma once

#include <string>
#include <vector>

#include "comm_ops_host/log.h"

namespace comm_ops::host {

// "EZ0002: attr_name axis, incorrect_val 9". CANN fills the values into a sentence for each code.
template <typename Text>
std::string CodedError(std::string code, const std::vector<Text>& keys,
                       const std::vector<Text>& values) {
  for (size_t i = 0; i < keys.size() && i < values.size(); ++i) {
    code.append(i == 0 ? ": " : ", ").append(keys[i]).append(" ").append(values[i]);
  }
  return code;
}

}  // namespace comm_ops::host

#define REPORT_INNER_ERR_MSG(code, ...) \
  ((void)(code), ::comm_ops::host::Report(__FILE__, __LINE__, __VA_ARGS__))
#define REPORT_INNER_ERROR REPORT_INNER_ERR_MSG
#define REPORT_CALL_ERROR REPORT_INNER_ERR_MSG

#define REPORT_PREDEFINED_ERR_MSG(...)               \
  ::comm_ops::host::Report(__FILE__, __LINE__, "%s", \
                           ::comm_ops::host::CodedError<const char*>(__VA_ARGS__).c_str())
#define REPORT_INPUT_ERROR(...)                      \
  ::comm_ops::host::Report(__FILE__, __LINE__, "%s", \
                           ::comm_ops::host::CodedError<std::string>(__VA_ARGS__).c_str())
