#include "rendezvous.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>

#include "hash.h"
#include "interrupts.h"
#include "local_socket.h"
#include "settings.h"

namespace comm_ops {
namespace {

constexpr uint64_t kMagic = uint64_t{0x636f6d6d'6f707300} + kProtocolVersion;
// Rank 0 knows who is missing, so the others outwait it to hear that.
constexpr double kGraceSeconds = 2;

// Rank 0 to a newcomer, which sends its heap only if that is not rank 0's own.
struct Greeting {
  uint64_t heap;
};

struct Hello {
  uint64_t secret;
  uint64_t heap;
  uint32_t rank;
  uint32_t size;
};

// Comes with the segment, then the heaps in rank order except for the receiver's own.
struct Welcome {
  int32_t error_code;
  char error[508];
  uint64_t heaps[kMaxRanks];
};

std::string address_of(const Invitation& invitation) { return "comm-ops/" + invitation.name(); }

class Host {
 public:
  Host(const Invitation& invitation, uint32_t size)
      : invitation_(invitation), size_(size), ranks_(size), heaps_(size) {
    heaps_[0] = PeerHeap::adopt(own_heap_.id(), {});
  }

  Membership run(const Descriptor& listener) {
    try {
      const double seconds = invitation_.patience();
      const double deadline = monotonic_seconds() + seconds;
      while (missing() != 0) {
        if (!listen_once(listener, deadline)) {
          fail(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT,
               "%s did not join the communicator within %g s (%s)", ranks_text(missing()).c_str(),
               seconds, invitation_.patience_setting());
        }
      }
      const auto segment = Segment::create(size_, configured_window_bytes());
      for (uint32_t rank = 1; rank < size_; ++rank)
        welcome(rank, *segment, monotonic_seconds() + seconds);
      return {invitation_.name(), 0, segment, heaps_};
    } catch (const Error& error) {
      Welcome refusal{error.code(), {}, {}};
      std::snprintf(refusal.error, sizeof refusal.error, "%s (says rank 0)", error.what());
      for (const Descriptor& socket : ranks_) {
        if (socket) send_message(socket, &refusal, sizeof refusal);
      }
      throw;
    }
  }

 private:
  RankSet missing() const {
    RankSet missing = 0;
    for (uint32_t rank = 1; rank < size_; ++rank) missing |= heaps_[rank] ? 0 : only(rank);
    return missing;
  }

  // Newcomers are watched together, so that a silent one holds up nobody.
  bool listen_once(const Descriptor& listener, double deadline) {
    std::vector<int> watched;
    for (const Descriptor& socket : ranks_) watched.push_back(socket.number());
    for (const Descriptor& socket : newcomers_) watched.push_back(socket.number());
    watched.push_back(listener.number());
    const std::vector<size_t> ready = wait_readable(watched, deadline);
    if (ready.empty()) return false;

    const size_t index = ready.front();
    if (index < size_) {
      fail(ACL_ERROR_RT_SUSPECT_REMOTE_ERROR, "rank %zu died while the communicator was being made",
           index);
    } else if (index + 1 < watched.size()) {
      const auto newcomer = newcomers_.begin() + (index - size_);
      Descriptor socket = std::move(*newcomer);
      newcomers_.erase(newcomer);
      admit(std::move(socket), deadline);
    } else if (Descriptor socket = accept_own_user(listener)) {
      const Greeting greeting{own_heap_.id()};
      if (send_message(socket, &greeting, sizeof greeting)) newcomers_.push_back(std::move(socket));
    }
    return true;
  }

  void admit(Descriptor socket, double deadline) {
    Hello hello;
    std::vector<Descriptor> files;
    if (!receive_message(socket, &hello, sizeof hello, deadline, &files) ||
        hello.secret != invitation_.secret)
      return;
    if (hello.size != size_ || heaps_[hello.rank]) {
      // Rank 0's place is free, and puts the newcomer among those who are told why.
      ranks_[0] = std::move(socket);
      if (hello.size == size_)
        fail(ACLNN_ERR_PARAM_INVALID, "two callers claim to be rank %u", hello.rank);
      fail(ACLNN_ERR_PARAM_INVALID,
           "ranks disagree about the rank count: rank 0 has %u, rank %u has %u", size_, hello.rank,
           hello.size);
    }
    heaps_[hello.rank] =
        PeerHeap::adopt(hello.heap, files.empty() ? Descriptor() : std::move(files[0]));
    ranks_[hello.rank] = std::move(socket);
  }

  void welcome(uint32_t rank, const Segment& segment, double deadline) {
    Welcome message{};
    std::vector<int> files{segment.file().number()};
    for (uint32_t owner = 0; owner < size_; ++owner) {
      const PeerHeap& heap = *heaps_[owner];
      message.heaps[owner] = heap.id();
      if (heap.id() != heaps_[rank]->id())
        files.push_back((heap.file() ? heap.file() : own_heap_.file()).number());
    }
    // One at a time, since descriptors in flight count against the user's limit. A rank that has
    // died by now is found by the first call.
    const Descriptor socket = std::move(ranks_[rank]);
    if (send_message(socket, &message, sizeof message, files))
      wait_readable({socket.number()}, deadline);
  }

  const Invitation& invitation_;
  const uint32_t size_;
  const Heap& own_heap_ = Heap::instance();
  std::vector<Descriptor> newcomers_;
  std::vector<Descriptor> ranks_;
  std::vector<std::shared_ptr<PeerHeap>> heaps_;
};

Membership join(const Invitation& invitation, const Descriptor& socket, uint32_t rank,
                uint32_t size) {
  const Heap& heap = Heap::instance();
  const double deadline = monotonic_seconds() + invitation.patience() + kGraceSeconds;
  const Hello hello{invitation.secret, heap.id(), rank, size};
  Greeting greeting;
  Welcome welcome;
  std::vector<Descriptor> files;
  if (!receive_message(socket, &greeting, sizeof greeting, deadline) ||
      !send_message(socket, &hello, sizeof hello,
                    greeting.heap == heap.id() ? std::vector<int>{}
                                               : std::vector<int>{heap.file().number()}) ||
      !receive_message(socket, &welcome, sizeof welcome, deadline, &files)) {
    if (monotonic_seconds() >= deadline)
      fail(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT,
           "rank 0 stopped answering while the communicator was being made");
    fail(ACL_ERROR_RT_SUSPECT_REMOTE_ERROR,
         "rank 0 died or turned this rank away while the communicator was being made");
  }
  if (welcome.error_code != 0) throw Error(welcome.error_code, welcome.error);

  Membership membership{
      invitation.name(), rank, std::make_shared<Segment>(std::move(files.at(0)), size), {}};
  for (size_t owner = 0, next = 1; owner < size; ++owner) {
    const uint64_t id = welcome.heaps[owner];
    membership.heaps.push_back(
        PeerHeap::adopt(id, id == heap.id() ? Descriptor() : std::move(files.at(next++))));
  }
  shutdown(socket.number(), SHUT_RDWR);
  return membership;
}

}  // namespace

Invitation Invitation::make() { return {kMagic, host_identity(), random_word(), random_word(), 0}; }

double Invitation::patience() const {
  return seconds > 0 && !debugging() ? seconds : connect_timeout_seconds();
}

const char* Invitation::patience_setting() const {
  return seconds > 0 ? "shm_init_timeout" : "HCCL_CONNECT_TIMEOUT";
}

std::string Invitation::name() const { return formatted("group_%016" PRIx64, group); }

// The host name says too little: network namespaces share it, but not their abstract sockets.
uint64_t host_identity() {
  char boot[64] = {};
  const Descriptor file(open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC));
  if (read(file.number(), boot, sizeof boot) <= 0) gethostname(boot, sizeof boot);
  struct stat network{};
  stat("/proc/self/ns/net", &network);
  return mix_bytes(network.st_ino, boot, sizeof boot);
}

Descriptor listen_for_ranks(const Invitation& invitation) {
  return listen_at(address_of(invitation));
}

Descriptor connect_to_rank_zero(const Invitation& invitation) {
  return connect_own_user(address_of(invitation));
}

Membership complete_rendezvous(const Invitation& invitation, const Descriptor& socket,
                               uint32_t rank, uint32_t size) {
  return rank == 0 ? Host(invitation, size).run(socket) : join(invitation, socket, rank, size);
}

Membership rendezvous(const Invitation& invitation, uint32_t rank, uint32_t size) {
  if (invitation.magic != kMagic) {
    fail(ACLNN_ERR_PARAM_INVALID,
         "rootInfo is not from HcclGetRootInfo of this version of comm-ops");
  }
  if (invitation.host != host_identity()) {
    fail(ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
         "rootInfo was made on another host; between hosts use commOpsCommInitEngine");
  }
  if (rank == 0) return complete_rendezvous(invitation, listen_for_ranks(invitation), rank, size);

  const double seconds = invitation.patience();
  const double deadline = monotonic_seconds() + seconds;
  for (useconds_t pause = 200;; pause = std::min<useconds_t>(2 * pause, 20'000)) {
    if (const Descriptor socket = connect_to_rank_zero(invitation))
      return complete_rendezvous(invitation, socket, rank, size);
    if (monotonic_seconds() > deadline) {
      fail(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT,
           "rank 0 did not open the communicator within %g s (%s), or belongs to another user",
           seconds, invitation.patience_setting());
    }
    usleep(pause);
    fail_if_interrupted("the communicator was being made");
  }
}

}  // namespace comm_ops
