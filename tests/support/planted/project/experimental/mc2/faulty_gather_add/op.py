from comm_ops.declaration import find_operator

OPERATOR = find_operator("all_gather_add").variant("faulty_gather_add")
