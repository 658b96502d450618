// The start of what GetHcclContext points to on ascend910_93, under CANN's names.
#pragma once

#include <cstdint>

namespace AscendC::HcclContextDef {

struct HcclRankRelationResV2 {
  uint32_t remoteUsrRankId = 0, remoteWorldRank = 0;
  uint64_t windowsIn = 0, windowsOut = 0, windowsExp = 0;
};

struct RemoteResPtr {
  HcclRankRelationResV2 *nextHostPtr, *nextDevicePtr;
};

struct HcclOpResParam {
  uint64_t workSpace, workSpaceSize;
  uint32_t rankId, rankNum;
  uint64_t winSize, localWindowsIn, localWindowsOut;
  char hcomId[128];
  uint64_t winExpSize, localWindowsExp;
  uint32_t rWinStart;  // the byte at which a RemoteResPtr for each rank follows
};

}  // namespace AscendC::HcclContextDef
