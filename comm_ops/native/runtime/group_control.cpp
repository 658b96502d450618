// The functions of comm_ops/group_control.h that take a communicator.
#include "comm_ops/group_control.h"

#include "endpoint.h"
#include "groups.h"

using namespace comm_ops;

aclError commOpsCommRefuse(HcclComm comm, const char* reason) {
  return entry_point(__func__, [&] {
    require(reason, "reason");
    refuse_call(find_endpoint(comm), reason);
  });
}

aclError commOpsCommReject(HcclComm comm, const char* call, const char* reason) {
  return entry_point(__func__, [&] {
    require(call, "call");
    require(reason, "reason");
    find_endpoint(comm)->reject(call, reason);
  });
}

aclError commOpsCommSetUnevenAllToAll(HcclComm comm, CommOpsEngineUnevenCollective allToAll) {
  return entry_point(__func__, [&] {
    require(allToAll, "allToAll");
    find_endpoint(comm)->transport().set_uneven_all_to_all(allToAll);
  });
}

aclError commOpsCommCountRefusals(HcclComm comm, int32_t enabled) {
  return entry_point(__func__, [&] { find_endpoint(comm)->counts_refusals = enabled != 0; });
}

aclError commOpsCommAbort(HcclComm comm, const char* reason) {
  return entry_point(__func__, [&] {
    require(reason, "reason");
    find_endpoint(comm)->abort(reason);
  });
}

aclError commOpsCommGetNotes(HcclComm comm, CommOpsCallNotes** notes) {
  return entry_point(__func__, [&] {
    require(notes, "notes");
    *notes = find_endpoint(comm)->share_notes();
  });
}

aclError commOpsCommSetTimeout(HcclComm comm, double seconds, const char* setting) {
  return entry_point(__func__, [&] {
    require(setting, "setting");
    find_endpoint(comm)->set_timeout({checked_timeout(seconds), setting});
  });
}
