"""The ACL, aclnn and HCCL C ABI, as Python calls it."""
