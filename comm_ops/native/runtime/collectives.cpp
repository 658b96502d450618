// The plain collectives of a Call.
#include <cstring>
#include <type_traits>

#include "comm_ops/call.h"
#include "comm_ops/float16.h"
#include "comm_ops/large_pass.h"
#include "text.h"

namespace comm_ops {
namespace {

template <class Number>
struct Native {
  using Stored = Number;
  static Number load(Number value) { return value; }
  static Number store(Number value) { return value; }
};

template <float (*kWiden)(uint16_t), uint16_t (*kNarrow)(float)>
struct Widened {
  using Stored = uint16_t;
  static float load(uint16_t bits) { return kWiden(bits); }
  static uint16_t store(float value) { return kNarrow(value); }
};

// Integers wrap round, and NaN wins a maximum or minimum.
template <class Number>
Number combine(HcclReduceOp operation, Number left, Number right) {
  using Arithmetic = std::conditional_t<std::is_integral_v<Number>, uint64_t, Number>;
  switch (operation) {
    case HCCL_REDUCE_SUM:
      return static_cast<Number>(static_cast<Arithmetic>(left) + static_cast<Arithmetic>(right));
    case HCCL_REDUCE_PROD:
      return static_cast<Number>(static_cast<Arithmetic>(left) * static_cast<Arithmetic>(right));
    case HCCL_REDUCE_MAX:
      return left > right || left != left ? left : right;
    default:
      return left < right || left != left ? left : right;
  }
}

template <class Format>
void reduce(const Turn& turn, uint32_t rank_count, HcclReduceOp operation, void* receive) {
  using Stored = typename Format::Stored;
  static constexpr uint64_t kBlock = 1024;
  const uint64_t count = turn.bytes / sizeof(Stored);
  Stored* const results = static_cast<Stored*>(receive) + turn.offset / sizeof(Stored);
  const auto reduce_blocks = [&](uint64_t first_block, uint64_t blocks) {
    decltype(Format::load({})) totals[kBlock];
    for (uint64_t block = first_block; block < first_block + blocks; ++block) {
      const uint64_t first = block * kBlock, length = std::min(kBlock, count - first);
      for (uint32_t rank = 0; rank < rank_count; ++rank) {
        const Stored* const terms = static_cast<const Stored*>(turn.parts[rank]) + first;
        for (uint64_t index = 0; index < length; ++index) {
          const auto term = Format::load(terms[index]);
          totals[index] = rank == 0 ? term : combine(operation, totals[index], term);
        }
      }
      for (uint64_t index = 0; index < length; ++index)
        results[first + index] = Format::store(totals[index]);
    }
  };
  run_in_threads((count + kBlock - 1) / kBlock, (rank_count + 1) * kBlock * sizeof(Stored),
                 reduce_blocks);
}

using Reducer = void (*)(const Turn&, uint32_t, HcclReduceOp, void*);

Reducer reducer_for(HcclDataType type, HcclReduceOp operation) {
  check_reduction(type, operation);
  switch (type) {
    case HCCL_DATA_TYPE_INT8:
      return reduce<Native<int8_t>>;
    case HCCL_DATA_TYPE_INT16:
      return reduce<Native<int16_t>>;
    case HCCL_DATA_TYPE_INT32:
      return reduce<Native<int32_t>>;
    case HCCL_DATA_TYPE_INT64:
      return reduce<Native<int64_t>>;
    case HCCL_DATA_TYPE_FP16:
      return reduce<Widened<half_to_float, float_to_half>>;
    case HCCL_DATA_TYPE_BFP16:
      return reduce<Widened<bfloat16_to_float, float_to_bfloat16>>;
    default:
      return reduce<Native<float>>;
  }
}

bool apart(const void* first, uint64_t first_bytes, const void* second, uint64_t second_bytes) {
  const auto left = reinterpret_cast<uintptr_t>(first);
  const auto right = reinterpret_cast<uintptr_t>(second);
  return left + first_bytes <= right || right + second_bytes <= left;
}

// What to send. A turn is read before it is written, so buffers may overlap if their blocks
// coincide. In any other overlap one turn would overwrite another's input, so that is copied.
class Source {
 public:
  Source(const void* send, uint64_t send_extent, const void* receive, uint64_t receive_extent,
         uint64_t stride)
      : data_(send), unchanged_(apart(send, send_extent, receive, receive_extent)) {
    if (unchanged_) return;
    const auto distance = reinterpret_cast<intptr_t>(send) - reinterpret_cast<intptr_t>(receive);
    if (stride == 0 ? distance == 0 : distance % static_cast<intptr_t>(stride) == 0) return;
    copy_.assign(static_cast<const char*>(send), static_cast<const char*>(send) + send_extent);
    data_ = copy_.data();
  }

  const void* data() const { return data_; }
  bool unchanged() const { return unchanged_; }

 private:
  const void* data_;
  const bool unchanged_;
  std::vector<char> copy_;
};

// `bytes` is the length of each rank's whole message.
void place(const Call& call, const Turn& turn, void* receive, uint64_t bytes, uint64_t stride) {
  const Copier copier("receiving", call.size() * bytes, call.size());
  for (uint32_t rank = 0; rank < call.size(); ++rank) {
    char* const destination = static_cast<char*>(receive) + rank * stride + turn.offset;
    if (apart(destination, turn.bytes, turn.parts[rank], turn.bytes)) {
      copier.copy(destination, turn.parts[rank], turn.bytes, rank == call.rank());
    } else if (destination != turn.parts[rank]) {
      std::memmove(destination, turn.parts[rank], turn.bytes);
    }
  }
}

}  // namespace

uint64_t element_bytes(HcclDataType type) {
  switch (type) {
    case HCCL_DATA_TYPE_INT8:
    case HCCL_DATA_TYPE_UINT8:
    case HCCL_DATA_TYPE_HIF8:
    case HCCL_DATA_TYPE_FP8E4M3:
    case HCCL_DATA_TYPE_FP8E5M2:
    case HCCL_DATA_TYPE_FP8E8M0:
      return 1;
    case HCCL_DATA_TYPE_INT16:
    case HCCL_DATA_TYPE_UINT16:
    case HCCL_DATA_TYPE_FP16:
    case HCCL_DATA_TYPE_BFP16:
      return 2;
    case HCCL_DATA_TYPE_INT32:
    case HCCL_DATA_TYPE_UINT32:
    case HCCL_DATA_TYPE_FP32:
      return 4;
    case HCCL_DATA_TYPE_INT64:
    case HCCL_DATA_TYPE_UINT64:
    case HCCL_DATA_TYPE_FP64:
      return 8;
    case HCCL_DATA_TYPE_INT128:
      return 16;
    default:
      return 0;
  }
}

void check_reduction(HcclDataType type, HcclReduceOp operation) {
  if (operation > HCCL_REDUCE_MIN)
    fail(ACLNN_ERR_PARAM_INVALID, "%d is no HcclReduceOp", operation);
  if (type > HCCL_DATA_TYPE_INT64 && type != HCCL_DATA_TYPE_BFP16) {
    fail(ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
         "HcclDataType %d cannot be reduced; int8, int16, int32, int64, float16, bfloat16 and "
         "float32 can",
         type);
  }
}

void Call::all_gather(const void* send, void* receive, uint64_t bytes, uint64_t receive_stride) {
  const bool in_own_place = send == static_cast<char*>(receive) + rank_ * receive_stride;
  const Source source(send, bytes, receive, (size_ - 1) * receive_stride + bytes, receive_stride);
  in_turns({source.data(), bytes, 0, 1, in_own_place || source.unchanged()},
           [&](const Turn& turn) { place(*this, turn, receive, bytes, receive_stride); });
}

void Call::all_to_all(const void* send, void* receive, uint64_t block_bytes, uint64_t stride) {
  const uint64_t extent = (size_ - 1) * stride + block_bytes;
  const Source source(send, extent, receive, extent, stride);
  in_turns({source.data(), block_bytes, stride, 1, source.unchanged()},
           [&](const Turn& turn) { place(*this, turn, receive, block_bytes, stride); });
}

void Call::all_reduce(const void* send, void* receive, uint64_t count, HcclDataType type,
                      HcclReduceOp operation) {
  reduce_scatter(send, receive, count, type, operation, 0);
}

void Call::reduce_scatter(const void* send, void* receive, uint64_t count, HcclDataType type,
                          HcclReduceOp operation, uint64_t send_stride) {
  const Reducer reducer = reducer_for(type, operation);
  const uint64_t bytes = count * element_bytes(type);
  const Source source(send, (size_ - 1) * send_stride + bytes, receive, bytes, send_stride);
  in_turns({source.data(), bytes, send_stride, element_bytes(type), source.unchanged()},
           [&](const Turn& turn) { reducer(turn, size_, operation, receive); });
}

}  // namespace comm_ops
