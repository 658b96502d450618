# Stands in for CANN's ASC package. It makes a package of the one bundled operator that the project
# names, as the simulator builds it. The project's copy of the sources is not compiled.
set(ASCEND_AUTOGEN_PATH ${CMAKE_BINARY_DIR}/autogen)

foreach(name code_gen library kernel_options kernel_library package_add)
  function(npu_op_${name})
  endfunction()
endforeach()

function(npu_op_package name)
  cmake_parse_arguments(PACKAGE "" "TYPE;INSTALL_PATH" "" ${ARGN})
  install(DIRECTORY ${CMAKE_BINARY_DIR}/made/
          DESTINATION ${PACKAGE_INSTALL_PATH}/packages/vendors/${name})
endfunction()

function(npu_op_kernel_sources)
  cmake_parse_arguments(KERNEL "" "OP_TYPE;KERNEL_DIR;KERNEL_FILE" "" ${ARGN})
  get_filename_component(operator ${KERNEL_KERNEL_DIR} DIRECTORY)
  if("$ENV{STAND_IN_FAULT}" STREQUAL "${operator}:fail")
    execute_process(COMMAND ${CMAKE_COMMAND} -E environment)
    message(FATAL_ERROR "a fault was planted in the build of ${operator}")
  endif()
  add_custom_target(binary VERBATIM
    COMMAND ${CMAKE_COMMAND} -E env "PYTHONPATH=${TESTS}:$ENV{PYTHONPATH}"
            ${PYTHON} -c
            "import sys, support.cann_stand_in.operators as o$<SEMICOLON> o.main(*sys.argv[1:])"
            ${CMAKE_BINARY_DIR}/made ${ASCEND_CANN_PACKAGE_PATH} ${operator} ${ASCEND_COMPUTE_UNIT})
endfunction()
