// What the stand-in's libraries share. Our runtime is loaded locally behind them, so a program
// sees each of CANN's functions only in the library that has it in CANN.
#pragma once

#include "aclnn/acl_meta.h"
#include "hccl/hccl.h"

extern "C" {

// A function of our runtime, or of one operator's library.
void* standInFunction(const char* name);
void* standInKernel(const char* operator_name, const char* name);

// Whether $STAND_IN_FAULT, which is FUNCTION:KIND, ends this call with `*code`. The kinds:
// "fail" at once, "ignore" the call and report success, "hang", or be "unreachable", which is to
// fail after HCCL_CONNECT_TIMEOUT.
bool standInFault(const char* function, int32_t* code);

// Called before the runtime's HcclCommDestroy, and after its HcclGetCommName.
void standInForget(HcclComm comm);
void standInRemember(HcclComm comm, const char* name);

// One call's stage one: its groups and input tensors, and then the executor that it gave.
struct StandInCall;
StandInCall* standInBegin();
int32_t standInGroup(StandInCall* call, const char* name);
// What to show the kernel's own stage one in place of `tensor`.
aclTensor* standInInput(StandInCall* call, const aclTensor* tensor);
int32_t standInEnd(StandInCall* call, int32_t status, aclOpExecutor** executor);
// Non-zero if CANN would refuse to launch it. The executor is then freed.
int32_t standInLaunch(aclOpExecutor* executor);
}
