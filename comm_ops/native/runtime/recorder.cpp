// Writes this process's spans into the folder named by COMM_OPS_PROFILE_DIR.
//
// <stem>.spans is an array of SpanRecord, written through a mapping so that it survives a kill.
// <stem>.jsonl has a header line, then a line per text that spans refer to and per rank.
// comm_ops/profiler/recording.py reads both.
#include "recorder.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include "settings.h"
#include "system.h"
#include "text.h"

namespace comm_ops {
namespace {

constexpr int kFormat = 1;

struct SpanRecord {
  uint64_t start;
  uint64_t end;
  uint64_t bytes;
  uint32_t name;  // this, track and operands number the texts; 0 is the empty one
  uint32_t track;
  uint32_t operands;
  uint32_t thread;
  int32_t device;
  Activity activity;
  bool simulated;
  uint16_t complete;
};
static_assert(sizeof(SpanRecord) == 48);

constexpr uint64_t kChunkRecords = 4096;  // a whole number of 64 KiB pages
constexpr uint64_t kChunkBytes = kChunkRecords * sizeof(SpanRecord);
// More than a trace viewer can take.
constexpr uint64_t kMaxRecords = 128 * kChunkRecords;

const char* profile_folder() {
  const char* const folder = std::getenv("COMM_OPS_PROFILE_DIR");
  return folder != nullptr && *folder != '\0' ? folder : nullptr;
}

class Recorder {
 public:
  void add(SpanRecord record, const char* name, const char* track, const char* operands) {
    attempt([&] {
      if (count_ >= kMaxRecords) {
        if (count_++ == kMaxRecords) write_line(R"({"truncated": true})");
        return;
      }
      if (count_ % kChunkRecords == 0) map_next_chunk();
      record.name = text_number(name);
      record.track = text_number(track);
      record.operands = text_number(operands);
      SpanRecord& stored = reinterpret_cast<SpanRecord*>(chunk_.start())[count_++ % kChunkRecords];
      stored = record;
      std::atomic_signal_fence(std::memory_order_release);
      stored.complete = 1;
    });
  }

  void add_line(const std::string& json) {
    attempt([&] { write_line(json); });
  }

 private:
  // A profile that cannot be written must not fail the program that it watches.
  template <class Action>
  void attempt(Action&& action) {
    const std::lock_guard lock(mutex_);
    if (failed_) return;
    try {
      if (!notes_) open_files();
      action();
    } catch (const Error& error) {
      failed_ = true;
      std::fprintf(stderr, "comm-ops: profiling stops: %s\n", error.what());
    }
  }

  void open_files() {
    const std::string stem =
        formatted("%s/%d_%016" PRIx64, folder_.c_str(), getpid(), random_word());
    const auto create = [&](const char* suffix) {
      Descriptor file(open((stem + suffix).c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
      if (!file) fail_system_call(("create " + stem + suffix).c_str());
      return file;
    };
    spans_ = create(".spans");
    notes_ = create(".jsonl");
    timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const int64_t epoch =
        now.tv_sec * int64_t{1'000'000'000} + now.tv_nsec - static_cast<int64_t>(profile_clock());
    char host[256] = {};
    gethostname(host, sizeof host - 1);
    write_line(formatted(R"({"format": %d, "pid": %d, "host": %s, "epoch_ns": %)" PRId64 "}",
                         kFormat, getpid(), json_string(host).c_str(), epoch));
  }

  void write_line(std::string json) {
    json += '\n';
    if (write(notes_.number(), json.data(), json.size()) != static_cast<ssize_t>(json.size()))
      fail_system_call("write the profile");
  }

  void map_next_chunk() {
    const uint64_t offset = count_ * sizeof(SpanRecord);
    // Reserved first: on a full disk, a store to the mapping would be a SIGBUS.
    errno = posix_fallocate(spans_.number(), static_cast<off_t>(offset), kChunkBytes);
    if (errno != 0) fail_system_call("grow the profile");
    chunk_ = Mapping(spans_, offset, kChunkBytes, Mapping::Access::kReadWrite);
  }

  uint32_t text_number(const char* text) {
    if (text == nullptr || *text == '\0') return 0;
    if (const auto known = texts_.find(std::string_view(text)); known != texts_.end())
      return known->second;
    write_line(R"({"text": )" + json_string(text) + "}");
    return texts_.emplace(text, texts_.size() + 1).first->second;
  }

  const std::string folder_ = profile_folder() ? profile_folder() : ".";
  std::mutex mutex_;
  Descriptor spans_;
  Descriptor notes_;
  Mapping chunk_;
  uint64_t count_ = 0;
  std::map<std::string, uint32_t, std::less<>> texts_;
  bool failed_ = false;
};

Recorder* recorder = nullptr;

bool start_recording() {
  if (profile_folder() == nullptr) return false;
  recorder = new Recorder;
  pthread_atfork(nullptr, nullptr, [] { recorder = new Recorder; });
  return true;
}

SpanRecord make_record(Activity activity, uint64_t start, uint64_t end, uint64_t bytes) {
  thread_local const auto thread = static_cast<uint32_t>(syscall(SYS_gettid));
  return {start, end, bytes, 0, 0, 0, thread, current_device(), activity, simulating(), 0};
}

}  // namespace

bool profiling_enabled = start_recording();

void record_span(Activity activity, const char* name, uint64_t start, uint64_t end, uint64_t bytes,
                 const char* track) {
  if (profiling()) recorder->add(make_record(activity, start, end, bytes), name, track, nullptr);
}

void record_kernel(const char* op_type, const char* operands, uint64_t start) {
  recorder->add(make_record(Activity::kKernel, start, profile_clock(), 0), op_type, nullptr,
                operands);
}

void record_rank(int32_t device, uint32_t rank, uint32_t rank_count) {
  if (profiling())
    recorder->add_line(
        formatted(R"({"device": %d, "rank": %u, "ranks": %u})", device, rank, rank_count));
}

}  // namespace comm_ops
