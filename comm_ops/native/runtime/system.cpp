#include "system.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "comm_ops/profile.h"
#include "text.h"

namespace comm_ops {

uint64_t profile_clock() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec;
}

double monotonic_seconds() { return static_cast<double>(profile_clock()) * 1e-9; }

uint64_t random_word() {
  uint64_t word;
  if (syscall(SYS_getrandom, &word, sizeof word, 0) != sizeof word)
    fail_system_call("get random bytes");
  return word;
}

uint64_t physical_memory_bytes() {
  return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Descriptor make_memory_file(const char* label, uint64_t bytes) {
  Descriptor file(memfd_create(label, MFD_CLOEXEC));
  if (!file || fchmod(file.number(), S_IRUSR | S_IWUSR) != 0)
    fail_system_call("create shared memory");
  resize_file(file, bytes);
  return file;
}

void resize_file(const Descriptor& file, uint64_t bytes) {
  if (ftruncate(file.number(), static_cast<off_t>(bytes)) != 0)
    fail_system_call("size shared memory");
}

Mapping::Mapping(const Descriptor& file, uint64_t offset, uint64_t bytes, Access access) {
  // Huge pages need the address and the file offset aligned alike, so reserve more and trim.
  const uint64_t length = round_up(bytes, sysconf(_SC_PAGESIZE));
  void* const reserved = mmap(nullptr, length + kHugePageBytes, PROT_NONE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (reserved == MAP_FAILED)
    fail_system_call("reserve addresses for shared memory (see ulimit -v)");
  const auto address = reinterpret_cast<uintptr_t>(reserved);
  const uint64_t lead = round_up(address, kHugePageBytes) - address;
  char* const start = static_cast<char*>(reserved) + lead;
  if (lead > 0) munmap(reserved, lead);
  munmap(start + length, kHugePageBytes - lead);

  const int protection = access == Access::kRead ? PROT_READ : PROT_READ | PROT_WRITE;
  if (mmap(start, length, protection, MAP_SHARED | MAP_FIXED, file.number(),
           static_cast<off_t>(offset)) == MAP_FAILED) {
    munmap(start, length);
    fail_system_call("map shared memory");
  }
  // A core dump would otherwise fill in every hole.
  madvise(start, length, MADV_DONTDUMP);
  start_ = start;
  bytes_ = length;
}

Mapping::~Mapping() {
  if (start_ != nullptr) munmap(start_, bytes_);
}

}  // namespace comm_ops
