cmake_minimum_required(VERSION 3.20)
project(vkops LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH ROOT)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
  ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

function(fetch part variable)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -X utf8 ${ROOT}/toolchain.py ${part}
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ENCODING UTF8
    COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} ${folder} PARENT_SCOPE)
endfunction()
fetch(prefix TOOLCHAIN)
fetch(kompute KOMPUTE)

nanobind_add_module(_native NOMINSIZE STABLE_ABI
  calls.cpp adapter.cpp resources.cpp operations.cpp batch.cpp stream.cpp eager.cpp module.cpp
  system.cpp
  ${KOMPUTE}/src/Algorithm.cpp ${KOMPUTE}/src/Sequence.cpp ${KOMPUTE}/src/Tensor.cpp)
# One translation unit, as parsing vulkan.hpp is most of the build's time.
set_target_properties(_native PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(system.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(_native SYSTEM PRIVATE ${KOMPUTE}/src/include ${TOOLCHAIN}/include)
# Kompute ignores some Vulkan results; calls.cpp sees them instead.
if(MSVC)
  target_compile_options(_native PRIVATE /bigobj /utf-8 /Zc:preprocessor /wd4834)
else()
  target_compile_options(_native PRIVATE -O2 -Wno-unused-result)
endif()
if(MINGW)  # Windows has none of its libraries
  target_link_options(_native PRIVATE -static)
endif()
target_compile_definitions(_native PRIVATE
  VKOPS_VERSION="${SKBUILD_PROJECT_VERSION_FULL}"
  FMT_HEADER_ONLY KOMPUTE_OPT_LOG_LEVEL_DISABLED=1 KOMPUTE_DISABLE_VK_DEBUG_LAYERS=1
  VK_NO_PROTOTYPES VULKAN_HPP_DISPATCH_LOADER_DYNAMIC=1 VULKAN_HPP_ENABLE_DYNAMIC_LOADER_TOOL=0)
target_link_libraries(_native PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)

add_custom_target(shaders ALL COMMAND ${Python_EXECUTABLE} ${ROOT}/build_shaders.py VERBATIM)

install(TARGETS _native LIBRARY DESTINATION vkops)
install(DIRECTORY ${ROOT}/vkops/_shaders ${ROOT}/vkops/_glsl DESTINATION vkops)
