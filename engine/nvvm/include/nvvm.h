/* The C interface of Heddle's libNVVM. It is binary compatible with NVIDIA's libnvvm.so.4.
 *
 * Any thread may call any function. A null program gives NVVM_ERROR_INVALID_PROGRAM everywhere.
 */

#ifndef HEDDLE_NVVM_H
#define HEDDLE_NVVM_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  NVVM_SUCCESS = 0,
  NVVM_ERROR_OUT_OF_MEMORY = 1,
  NVVM_ERROR_PROGRAM_CREATION_FAILURE = 2,
  NVVM_ERROR_IR_VERSION_MISMATCH = 3,
  NVVM_ERROR_INVALID_INPUT = 4,
  NVVM_ERROR_INVALID_PROGRAM = 5,
  NVVM_ERROR_INVALID_IR = 6,
  NVVM_ERROR_INVALID_OPTION = 7,
  NVVM_ERROR_NO_MODULE_IN_PROGRAM = 8,
  NVVM_ERROR_COMPILATION = 9
} nvvmResult;

/* Modules to link, with the PTX and the log of the last call that verified or compiled them. */
typedef struct _nvvmProgram *nvvmProgram;

/* The name of a code. The string is never freed. */
const char *nvvmGetErrorString(nvvmResult result);

/* The version of this interface: 2.0. Null outputs are skipped. */
nvvmResult nvvmVersion(int *major, int *minor);

/* The numbers for a module's !nvvmir.version: 2.0 and 3.2. Null outputs are skipped. */
nvvmResult nvvmIRVersion(int *majorIR, int *minorIR, int *majorDbg, int *minorDbg);

/* Which LLVM's IR to write for a target such as "compute_90". Heddle reads both that it names for any target. */
nvvmResult nvvmLLVMVersion(const char *arch, int *major);

nvvmResult nvvmCreateProgram(nvvmProgram *program);

/* Frees the program, which no other thread may be using, and sets the handle to null. */
nvvmResult nvvmDestroyProgram(nvvmProgram *program);

/* Copies a module of text or bitcode, and does not parse it. The name is for the log, and may be null. */
nvvmResult nvvmAddModuleToProgram(nvvmProgram program, const char *buffer, size_t size, const char *name);

/* The same for a library such as libdevice: only what the other modules use is taken, and is not exported. */
nvvmResult nvvmLazyAddModuleToProgram(nvvmProgram program, const char *buffer, size_t size, const char *name);

/* Links the modules and checks them. It leaves no result. Bad input gives NVVM_ERROR_INVALID_IR. */
nvvmResult nvvmVerifyProgram(nvvmProgram program, int numOptions, const char **options);

/* Links the modules and compiles them to PTX. It may be repeated. Bad input gives NVVM_ERROR_COMPILATION. */
nvvmResult nvvmCompileProgram(nvvmProgram program, int numOptions, const char **options);

/* A size counts the terminating NUL, so it is 1 where there is nothing to give. The buffer must have that size. */
nvvmResult nvvmGetCompiledResultSize(nvvmProgram program, size_t *size);
nvvmResult nvvmGetCompiledResult(nvvmProgram program, char *buffer);
nvvmResult nvvmGetProgramLogSize(nvvmProgram program, size_t *size);
nvvmResult nvvmGetProgramLog(nvvmProgram program, char *buffer);

#ifdef __cplusplus
}
#endif

#endif
