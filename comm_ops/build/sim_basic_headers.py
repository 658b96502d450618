"""The paths by which kernels include parts of Ascend C's basic API. Here each gives all of it."""

_INTERFACES = """
    atomic block_sync cache common data_copy determine_compute_sync dump_tensor limits proposal
    scalar set_atomic swap_mem sys_var utils list_tensor vec_bilinearinterpolation vec_binary
    vec_binary_scalar vec_brcb vec_cmpsel vec_createvecindex vec_duplicate vec_gather
    vec_gather_mask vec_mulcast vec_reduce vec_scatter vec_ternary_scalar vec_transpose vec_unary
    vec_vconv
"""
_STRUCTURES = "binary brcb data_copy gather proposal transpose unary vdeq"
_OTHERS = """
    base_types basic_intf common cube_intf operator_intf prof_trace_intf tensor tpipe type
    vec_intf event log macros pop_stack_buffer reg scalar tensor_impl tpipe_impl utils utils_base
"""
_NAMES = (
    *(
        f"kernel_operator_{name}_intf{end}.h"
        for name in _INTERFACES.split()
        for end in ("", "_impl")
    ),
    *(f"kernel_struct_{name}.h" for name in _STRUCTURES.split()),
    *(f"kernel_{name}.h" for name in _OTHERS.split()),
)
# Each release of CANN has moved them.
_FOLDERS = ("", "basic_api/", "interface/", "impl/", "ascendc/basic_api/interface/")

BASIC_HEADERS = (
    *(folder + name for folder in _FOLDERS for name in _NAMES),
    *(f"utils/std/{name}.h" for name in ("algorithm", "cmath", "tuple", "type_traits", "utility")),
    *(f"utils/debug/asc_{name}.h" for name in ("assert", "dump", "printf")),
    *(f"utils/base/sys_{name}.h" for name in ("constants", "macros")),
    *(f"{folder}dav_c220/kernel_operator_reg_others_impl.h" for folder in ("", "impl/")),
    "platform/platform_infos_def.h",  # a host header, of which kernels use nothing
)
