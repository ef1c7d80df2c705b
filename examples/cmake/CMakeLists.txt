# Builds a cubin of each kernel with Heddle:
#   cmake -G Ninja -S examples/cmake -B build && cmake --build build
cmake_minimum_required(VERSION 3.21)
project(kernels LANGUAGES NONE)

find_program(HEDDLE heddle REQUIRED)
set(KERNEL_ARCH sm_90 CACHE STRING "The GPU to compile for")

# The depfile lists the headers, so a change to one rebuilds the kernels that include it, and no others.
function(add_kernel name)
  set(source "${CMAKE_CURRENT_SOURCE_DIR}/kernels/${name}.cu")
  set(cubin "${CMAKE_CURRENT_BINARY_DIR}/${name}.cubin")
  add_custom_command(
    OUTPUT "${cubin}"
    COMMAND "${HEDDLE}" compile "${source}" --arch "${KERNEL_ARCH}" -I "${CMAKE_CURRENT_SOURCE_DIR}/include" ${ARGN}
            --emit cubin --depfile "${cubin}.d" -o "${cubin}"
    DEPENDS "${source}" "${HEDDLE}"
    DEPFILE "${cubin}.d"
    VERBATIM)
  add_custom_target(${name} ALL DEPENDS "${cubin}")
endfunction()

add_kernel(saxpy)
add_kernel(wave -D HARMONICS=4)
