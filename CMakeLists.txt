cmake_minimum_required(VERSION 3.20)
project(twinloop)

option(TWINLOOP_FOR_PIP "Leave the Python packages and the command to setup.py" OFF)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
set(message_packages action_msgs builtin_interfaces geometry_msgs service_msgs std_msgs)
foreach(package IN LISTS message_packages)
  find_package(${package} REQUIRED)
endforeach()

# The ROS wheels' targets name include folders of the machine that built them.
get_directory_property(imported_targets IMPORTED_TARGETS)
list(FILTER imported_targets INCLUDE REGEX "__rosidl_generator_py$")
foreach(target IN LISTS imported_targets)
  get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
  set(present "")
  foreach(folder IN LISTS folders)
    if(EXISTS "${folder}")
      list(APPEND present "${folder}")
    endif()
  endforeach()
  set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${present}")
endforeach()

set(interface_root "${CMAKE_CURRENT_SOURCE_DIR}/interfaces")
file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE "${interface_root}"
  interfaces/msg/*.msg interfaces/srv/*.srv interfaces/action/*.action)
list(TRANSFORM interfaces PREPEND "${interface_root}:")
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces}
  DEPENDENCIES builtin_interfaces geometry_msgs std_msgs)

# CMake will not export a path inside the source tree, which is where .venv keeps numpy's headers.
set_target_properties(${PROJECT_NAME}__rosidl_generator_py
  PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")

# The Python API shares its package with the generated code, and replaces its empty __init__.py.
install(FILES twinloop/__init__.py twinloop/py.typed DESTINATION "${PYTHON_INSTALL_DIR}/twinloop")

install(DIRECTORY launch overlays rviz DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)
install(PROGRAMS scripts/node DESTINATION lib/${PROJECT_NAME})

if(NOT TWINLOOP_FOR_PIP)
  file(GLOB own twinloop_*)
  install(
    DIRECTORY hardware_profiles perception_bridge qualification sim_bridge skill_executor ${own}
    DESTINATION "${PYTHON_INSTALL_DIR}"
    PATTERN __pycache__ EXCLUDE)
  install(PROGRAMS scripts/twinloop DESTINATION bin)
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
