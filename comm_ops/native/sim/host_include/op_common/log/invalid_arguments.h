// The macros with which host code refuses an argument. Their values are strings of either kind.
#pragma once

#include <string>

#include "comm_ops_host/log.h"

#define COMM_OPS_TEXT(text) std::string(text).c_str()
#define COMM_OPS_EXPECTED(what, subject, name, given, expected)                              \
  COMM_OPS_LOG_FOR(kError, subject, "%s has " what " %s, but needs %s", COMM_OPS_TEXT(name), \
                   COMM_OPS_TEXT(given), COMM_OPS_TEXT(expected))
#define COMM_OPS_REFUSED(what, subject, name, given, reason)                               \
  COMM_OPS_LOG_FOR(kError, subject, "%s cannot have " what " %s: %s", COMM_OPS_TEXT(name), \
                   COMM_OPS_TEXT(given), COMM_OPS_TEXT(reason))
#define COMM_OPS_UNUSABLE(what, subject, name, reason) \
  COMM_OPS_LOG_FOR(kError, subject, "%s " what ": %s", COMM_OPS_TEXT(name), COMM_OPS_TEXT(reason))

#define OP_LOGE_FOR_INVALID_SHAPE(...) COMM_OPS_EXPECTED("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM(...) COMM_OPS_EXPECTED("dimension count", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE(...) COMM_OPS_EXPECTED("element count", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT(...) COMM_OPS_EXPECTED("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE(...) COMM_OPS_EXPECTED("dtype", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE(...) COMM_OPS_EXPECTED("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE(...) COMM_OPS_EXPECTED("length", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_STRIDE(...) COMM_OPS_EXPECTED("strides", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_ATTR(...) COMM_OPS_EXPECTED("value", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_ATTR_SIZE(...) COMM_OPS_EXPECTED("length", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_FORMAT(...) COMM_OPS_EXPECTED("format", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_DTYPE(...) COMM_OPS_EXPECTED("dtype", __VA_ARGS__)

#define OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON(...) COMM_OPS_REFUSED("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPES_WITH_REASON(...) COMM_OPS_REFUSED("shapes", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM_WITH_REASON(...) \
  COMM_OPS_REFUSED("dimension count", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIMS_WITH_REASON(...) \
  COMM_OPS_REFUSED("dimension counts", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE_WITH_REASON(...) \
  COMM_OPS_REFUSED("element count", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZES_WITH_REASON(...) \
  COMM_OPS_REFUSED("element counts", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT_WITH_REASON(...) COMM_OPS_REFUSED("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMATS_WITH_REASON(...) COMM_OPS_REFUSED("formats", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE_WITH_REASON(...) COMM_OPS_REFUSED("dtype", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPES_WITH_REASON(...) COMM_OPS_REFUSED("dtypes", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE_WITH_REASON(...) COMM_OPS_REFUSED("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUES_WITH_REASON(...) COMM_OPS_REFUSED("values", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE_WITH_REASON(...) COMM_OPS_REFUSED("length", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUMS_WITH_REASON(...) COMM_OPS_REFUSED("lengths", __VA_ARGS__)

// These take a number.
#define OP_LOGE_FOR_INVALID_TENSORNUM(subject, name, count, expected) \
  COMM_OPS_EXPECTED("length", subject, name, std::to_string(static_cast<int64_t>(count)), expected)
#define OP_LOGE_WITH_INVALID_INPUT_SHAPE(subject, index, ...) \
  COMM_OPS_EXPECTED("shape", subject, "input " + std::to_string(index), __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_SHAPESIZE(subject, index, ...) \
  COMM_OPS_EXPECTED("element count", subject, "input " + std::to_string(index), __VA_ARGS__)

#define OP_LOGE_WITH_INVALID_INPUT(subject, name) \
  COMM_OPS_LOG_FOR(kError, subject, "%s is missing", COMM_OPS_TEXT(name))
#define OP_LOGE_FOR_INVALID_ARGUMENT_WITH_REASON(...) COMM_OPS_UNUSABLE("is invalid", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_GRAPH_NODE(node, reason) \
  COMM_OPS_UNUSABLE("is invalid", node, node, reason)
#define OP_LOGE_FOR_FILE_PATH(...) COMM_OPS_UNUSABLE("is no valid path", __VA_ARGS__)
#define OP_LOGE_FOR_FILE_OPEN(...) COMM_OPS_UNUSABLE("cannot be opened", __VA_ARGS__)
#define OP_LOGE_FOR_FILE_PARSE(...) COMM_OPS_UNUSABLE("cannot be parsed", __VA_ARGS__)

#define OP_LOGE_FOR_INVALID_CONFIG(subject, file, item, ...) \
  COMM_OPS_EXPECTED("value", subject, std::string(item) + " in " + (file), __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_CONFIG_WITH_REASON(subject, file, item, ...) \
  COMM_OPS_REFUSED("value", subject, std::string(item) + " in " + (file), __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_CONFIGS_WITH_REASON OP_LOGE_FOR_INVALID_CONFIG_WITH_REASON
