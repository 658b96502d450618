// How processes of one host come to share memory: all ranks hand their heap to rank 0, which hands
// every rank all the heaps and a new segment.
#pragma once

#include "segment.h"

namespace comm_ops {

// The content of an HcclRootInfo.
struct Invitation {
  static Invitation make();
  // The group's name.
  std::string name() const;
  // How long ranks wait for each other, and the setting that says so.
  double patience() const;
  const char* patience_setting() const;

  uint64_t magic;
  uint64_t host;
  uint64_t group;   // any user can see it in the socket's address
  uint64_t secret;  // only the invited know it
  double seconds;   // shmem's own limit, or 0
};

// The same for processes whose abstract sockets can reach each other.
uint64_t host_identity();

// Rank 0 listens and the others connect; then all call complete_rendezvous.
Descriptor listen_for_ranks(const Invitation& invitation);
// Empty if rank 0 is not listening.
Descriptor connect_to_rank_zero(const Invitation& invitation);
Membership complete_rendezvous(const Invitation& invitation, const Descriptor& socket,
                               uint32_t rank, uint32_t size);

// All three steps, for ranks that have no other way to wait for each other.
Membership rendezvous(const Invitation& invitation, uint32_t rank, uint32_t size);

}  // namespace comm_ops
