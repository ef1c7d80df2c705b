/* Compiles a module through the libNVVM interface, and prints its PTX. docs/nvvm.md shows how to build it.
 *
 *   nvvm MODULE LIBDEVICE [OPTION...]
 */

#include <nvvm.h>
#include <stdio.h>
#include <stdlib.h>

static nvvmProgram program;

static void check(nvvmResult result) {
  if (result == NVVM_SUCCESS) return;
  size_t size = 1;
  nvvmGetProgramLogSize(program, &size);
  char *log = calloc(size, 1);
  nvvmGetProgramLog(program, log);
  fprintf(stderr, "%s\n%s", nvvmGetErrorString(result), log);
  exit(1);
}

static void add(const char *path, nvvmResult (*add_module)(nvvmProgram, const char *, size_t, const char *)) {
  FILE *file = fopen(path, "rb");
  long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
  char *bytes = size < 0 ? NULL : malloc(size + 1);
  if (!bytes || fseek(file, 0, SEEK_SET) != 0 || fread(bytes, 1, size, file) != (size_t)size) {
    perror(path);
    exit(1);
  }
  check(add_module(program, bytes, size, path));
  free(bytes);
  fclose(file);
}

int main(int count, const char **words) {
  if (count < 3) {
    fprintf(stderr, "usage: %s MODULE LIBDEVICE [OPTION...]\n", words[0]);
    return 2;
  }
  check(nvvmCreateProgram(&program));
  add(words[1], nvvmAddModuleToProgram);
  add(words[2], nvvmLazyAddModuleToProgram);
  check(nvvmVerifyProgram(program, count - 3, words + 3));
  check(nvvmCompileProgram(program, count - 3, words + 3));

  size_t size;
  check(nvvmGetCompiledResultSize(program, &size));
  char *ptx = malloc(size);
  check(nvvmGetCompiledResult(program, ptx));
  fputs(ptx, stdout);
  free(ptx);
  return nvvmDestroyProgram(&program);
}
