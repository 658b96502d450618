# Stands in for CANN's ASC package: it has the same functions and writes down how they are called.
set(ASCEND_AUTOGEN_PATH ${CMAKE_BINARY_DIR}/autogen)
file(WRITE $ENV{CALL_LOG} "configure ${CMAKE_GENERATOR};${ASCEND_COMPUTE_UNIT};${CMAKE_BUILD_TYPE}\n")

macro(record name)
  file(APPEND $ENV{CALL_LOG} "${name} ${ARGN}\n")
endmacro()

foreach(name library kernel_sources kernel_library package_add)
  cmake_language(EVAL CODE "function(npu_op_${name})\nrecord(${name} \${ARGN})\nendfunction()")
endforeach()

function(npu_op_kernel_options)
  record(kernel_options ${ARGN})
  list(SUBLIST ARGN 3 -1 options)
  list(JOIN options "', '" options)
  file(WRITE ${CMAKE_BINARY_DIR}/dynamic/twice.py
       "import os\nPYF_PATH = os.path.dirname(__file__)\noptions = ['${options}']\n")
endfunction()

function(npu_op_code_gen)
  record(code_gen ${ARGN})
  cmake_parse_arguments(GEN "" "PACKAGE;OUT_DIR" "SRC;COMPILE_OPTIONS;LINK_OPTIONS" ${ARGN})
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -fsyntax-only ${GEN_COMPILE_OPTIONS} ${GEN_SRC}
                  COMMAND_ERROR_IS_FATAL ANY)
  file(WRITE ${GEN_OUT_DIR}/aclnn_twice.cpp "")
  file(WRITE ${GEN_OUT_DIR}/aclnn_twice.h "")
endfunction()

function(npu_op_package name)
  record(package ${name} ${ARGN})
  cmake_parse_arguments(PACKAGE "" "TYPE;INSTALL_PATH" "" ${ARGN})
  set(op_api ${PACKAGE_INSTALL_PATH}/packages/vendors/${name}/op_api)
  add_custom_target(binary COMMAND ${CMAKE_COMMAND} -E touch libcust_opapi.so)
  install(FILES ${CMAKE_BINARY_DIR}/libcust_opapi.so DESTINATION ${op_api}/lib)
  install(FILES ${CMAKE_BINARY_DIR}/dynamic/twice.py OPTIONAL
          DESTINATION ${op_api}/../op_impl/ai_core/tbe/${name}_impl/dynamic)
  install(FILES ${ASCEND_AUTOGEN_PATH}/aclnn_twice.h DESTINATION ${op_api}/include)
endfunction()
