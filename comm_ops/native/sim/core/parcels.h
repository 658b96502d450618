// An exchange in which each rank has bytes of any length for each other rank.
#pragma once

#include <string>
#include <vector>

#include "comm_ops/call.h"

namespace comm_ops::sim {

// Collective. Takes a parcel for each rank, and returns the one from each.
std::vector<std::string> exchange_parcels(comm_ops::Call& peers, std::vector<std::string> parcels);

}  // namespace comm_ops::sim
