// Making a communicator from root info, when the callers do not fit together.
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "rig.h"

namespace {

constexpr uid_t kNobody = 65534;

size_t open_descriptors() {
  const std::filesystem::directory_iterator entries("/proc/self/fd");
  return std::distance(begin(entries), end(entries));
}

size_t shared_mappings() {
  std::ifstream maps("/proc/self/maps");
  size_t count = 0;
  for (std::string line; std::getline(maps, line);)
    count += line.find("comm-ops") != std::string::npos && line.find("memfd") != std::string::npos;
  return count;
}

// What this scenario's rank 0 sends to a bare connection, which makes no check of its own.
ssize_t bytes_greeted_with(const HcclRootInfo& info) {
  uint64_t group;  // the third word of the root info
  std::memcpy(&group, info.internal + 2 * sizeof group, sizeof group);
  sockaddr_un address{AF_UNIX, {}};
  const int length = std::sprintf(address.sun_path + 1, "comm-ops/group_%016lx", group);
  const int connection = socket(AF_UNIX, SOCK_SEQPACKET, 0);
  while (connect(connection, reinterpret_cast<sockaddr*>(&address),
                 offsetof(sockaddr_un, sun_path) + 1 + length) != 0)
    usleep(1000);
  char greeting[64];
  const ssize_t bytes = read(connection, greeting, sizeof greeting);
  close(connection);
  return bytes;
}

}  // namespace

SCENARIO(rank_never_joins) {
  const HcclRootInfo info = self.root_info();
  if (self.is_last()) return;
  setenv("HCCL_CONNECT_TIMEOUT", "1", 1);
  HcclComm comm;
  REFUSED(HcclCommInitRootInfo(self.size, &info, self.rank, &comm), HCCL_E_TIMEOUT,
          "rank 1 did not join");
}

SCENARIO(rank_zero_never_comes) {
  const HcclRootInfo info = self.root_info();
  if (self.rank == 0) return;
  setenv("HCCL_CONNECT_TIMEOUT", "1", 1);
  HcclComm comm;
  REFUSED(HcclCommInitRootInfo(self.size, &info, self.rank, &comm), HCCL_E_TIMEOUT,
          "rank 0 did not open");
}

// Needs 3 ranks.
SCENARIO(callers_do_not_fit) {
  HcclComm comm;
  HcclRootInfo info = self.root_info();
  if (!self.is_last()) {
    REFUSED(HcclCommInitRootInfo(2 + self.rank, &info, self.rank, &comm), HCCL_E_PARA,
            "rank count: rank 0 has 2, rank 1 has 3");
  }
  info = self.root_info();
  REFUSED(HcclCommInitRootInfo(3, &info, self.rank > 0, &comm), HCCL_E_PARA,
          "two callers claim to be rank 1");

  REFUSED(HcclCommInitRootInfo(65, &info, 0, &comm), HCCL_E_PARA, "1 to 64 ranks");
  REFUSED(HcclCommInitRootInfo(2, &info, 2, &comm), HCCL_E_PARA, "no rank 2");
  info = {};
  REFUSED(HcclCommInitRootInfo(2, &info, 0, &comm), HCCL_E_PARA, "not from HcclGetRootInfo");
  int32_t devices[] = {1, 1};
  HcclComm comms[2];
  REFUSED(HcclCommInitAll(2, devices, comms), HCCL_E_PARA, "device 1 is listed twice");
  setenv("HCCL_BUFFSIZE", "200M", 1);
  REFUSED(HcclCommInitAll(1, devices, comms), HCCL_E_PARA, "HCCL_BUFFSIZE is \"200M\"");
}

// The last rank comes as another user, with the true root info. Needs root and 3 ranks.
SCENARIO(other_user_cannot_attach) {
  const HcclRootInfo info = self.root_info();
  HcclComm comm;
  if (self.rank == 0) {
    std::thread waits_for_the_stranger([&] { self.meet(); });
    OK(HcclCommInitRootInfo(2, &info, 0, &comm));
    waits_for_the_stranger.join();
  } else if (self.is_last()) {
    CHECK(bytes_greeted_with(info) > 0);
    CHECK(setuid(kNobody) == 0);
    CHECK(bytes_greeted_with(info) == 0);
    setenv("HCCL_CONNECT_TIMEOUT", "1", 1);
    REFUSED(HcclCommInitRootInfo(2, &info, 1, &comm), HCCL_E_TIMEOUT, "another user");
    return self.meet();
  } else {
    self.meet();
    OK(HcclCommInitRootInfo(2, &info, 1, &comm));
  }
  // The stranger's attempt did the job no harm.
  OK(self.complete(HcclBarrier(comm, self.stream)));
  OK(HcclCommDestroy(comm));

  size_t memory_files = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (std::filesystem::read_symlink(entry).string().find("memfd:comm-ops") == std::string::npos)
      continue;
    using std::filesystem::perms;
    CHECK((entry.status().permissions() & (perms::group_all | perms::others_all)) == perms::none);
    ++memory_files;
  }
  CHECK(memory_files > 0);
}

// Root info also joins threads, and the names of two groups never meet.
SCENARIO(threads_join_by_root_info) {
  const HcclRootInfo info = self.root_info();
  HcclComm comm;
  OK(HcclCommInitRootInfo(self.size, &info, self.rank, &comm));
  CHECK(rig::group_name(comm) != rig::group_name(self.comm));
  uint32_t rank, size;
  OK(HcclGetRankId(comm, &rank));
  OK(HcclGetRankSize(comm, &size));
  CHECK(rank == self.rank && size == self.size);
  self.check_usable(comm);
  OK(HcclCommDestroy(comm));
}

SCENARIO(communicators_leave_nothing) {
  const size_t descriptors = open_descriptors(), mappings = shared_mappings();
  for (int round = 0; round < 10; ++round) {
    const HcclComm comm = self.connect();
    self.check_usable(comm);
    CHECK(shared_mappings() > mappings);
    const std::string name = rig::group_name(comm);
    OK(HcclCommDestroy(comm));
    REFUSED(HcclCommDestroy(comm), HCCL_E_PARA, "no longer");
    REFUSED(comm_ops::guarded([&] { comm_ops::find_communicator(name.c_str()); }),
            ACLNN_ERR_PARAM_INVALID, "names no communicator");
  }
  CHECK(open_descriptors() == descriptors && shared_mappings() == mappings);
}

// Needs processes. Between hosts a rank's share of the buffer is rounded down, but kernels compare
// the whole with HCCL_BUFFSIZE.
SCENARIO(buffer_size_is_read_for_each_communicator) {
  const auto configured = [](HcclComm comm) {
    return comm_ops::find_communicator(rig::group_name(comm).c_str())->configured_bytes();
  };
  setenv("HCCL_BUFFSIZE", "2", 1);
  const HcclComm later = self.connect();
  CHECK(configured(self.comm) == 1 << 20 && configured(later) == 2 << 20);
  self.check_usable(later);
  OK(HcclCommDestroy(later));
}
