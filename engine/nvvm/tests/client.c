/* A C program that uses every function of the library. It prints each check that fails. */

#include <nvvm.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Atomic int failures;

#define CHECK(condition) ((condition) ? 0 : (printf("line %d: %s\n", __LINE__, #condition), ++failures))
#define WORDS(...) (int)(sizeof(const char *[]){__VA_ARGS__} / sizeof(char *)), (const char *[]){__VA_ARGS__}

#define TRIPLE "target triple = \"nvptx64-nvidia-cuda\"\n"
#define LAYOUT "target datalayout = \"e-i64:64-i128:128-v16:16-v32:32-n16:32:64\"\n"
#define VERSION(major) "!nvvmir.version = !{!9}\n!9 = !{i32 " #major ", i32 0}\n"
#define MODULE(body) TRIPLE LAYOUT body VERSION(2)
#define KERNEL(attributes)                                                                                     \
  "declare float @__nv_twice(float)\n"                                                                         \
  "define void @k(float* %p, float %x, float %y) " attributes " {\n"                                           \
  "  %t = call float @__nv_twice(float %x)\n  %q = fdiv float %t, %y\n  %m = fmul float %q, %x\n"              \
  "  %s = fadd float %m, %y\n  store float %s, float* %p\n  ret void\n}\n"                                     \
  "!nvvm.annotations = !{!0}\n!0 = !{void (float*, float, float)* @k, !\"kernel\", i32 1}\n"
#define TWICE(body) MODULE("define float @__nv_twice(float %x) {\n  %r = " body "\n  ret float %r\n}\n" \
                           "define void @__nv_unused() {\n  ret void\n}\n")

static const char kernel[] = MODULE(KERNEL(""));
static const char library[] = TWICE("fmul float %x, 3.0");  /* 0f40400000 */
static const char other_library[] = TWICE("fmul float %x, 5.0");  /* 0f40A00000 */

static nvvmProgram program_of(const char *module) {
  nvvmProgram program = NULL;
  CHECK(nvvmCreateProgram(&program) == NVVM_SUCCESS);
  CHECK(nvvmAddModuleToProgram(program, module, strlen(module), "first") == NVVM_SUCCESS);
  return program;
}

static void add_lazily(nvvmProgram program, const char *module) {
  CHECK(nvvmLazyAddModuleToProgram(program, module, strlen(module) + 1, NULL) == NVVM_SUCCESS);
}

typedef nvvmResult GetSize(nvvmProgram, size_t *), GetText(nvvmProgram, char *);

/* With an empty `wanted`, whether the text is empty. */
static int text_has(nvvmProgram program, GetSize *get_size, GetText *get_text, const char *wanted) {
  size_t size = 0;
  CHECK(get_size(program, &size) == NVVM_SUCCESS);
  char *text = memset(malloc(size + 1), '#', size + 1);
  CHECK(get_text(program, text) == NVVM_SUCCESS);
  CHECK(text[size] == '#' && memchr(text, 0, size) == text + size - 1);
  int found = *wanted ? strstr(text, wanted) != NULL : size == 1;
  free(text);
  return found;
}

static int ptx_has(nvvmProgram program, const char *wanted) {
  return text_has(program, nvvmGetCompiledResultSize, nvvmGetCompiledResult, wanted);
}

static int log_has(nvvmProgram program, const char *wanted) {
  return text_has(program, nvvmGetProgramLogSize, nvvmGetProgramLog, wanted);
}

static void versions_and_names(void) {
  int n[4] = {-1, -1, -1, -1};
  CHECK(nvvmVersion(n, n + 1) == NVVM_SUCCESS && n[0] == 2 && n[1] == 0);
  CHECK(nvvmIRVersion(n, n + 1, n + 2, n + 3) == NVVM_SUCCESS && n[0] == 2 && n[1] == 0 && n[2] == 3 && n[3] == 2);
  CHECK(nvvmVersion(NULL, NULL) == NVVM_SUCCESS && nvvmIRVersion(NULL, NULL, NULL, NULL) == NVVM_SUCCESS);
  CHECK(nvvmLLVMVersion("compute_90a", n) == NVVM_SUCCESS && *n == 7);
  CHECK(nvvmLLVMVersion("compute_100", n) == NVVM_SUCCESS && *n == 22);
  CHECK(nvvmLLVMVersion("sm_90", n) == NVVM_ERROR_INVALID_INPUT);
  CHECK(nvvmLLVMVersion("compute_99", n) == NVVM_ERROR_INVALID_INPUT);
  CHECK(nvvmLLVMVersion(NULL, n) == NVVM_ERROR_INVALID_INPUT);
  CHECK(nvvmLLVMVersion("compute_107f", NULL) == NVVM_SUCCESS);
  CHECK(!strcmp(nvvmGetErrorString(NVVM_SUCCESS), "NVVM_SUCCESS"));
  CHECK(!strcmp(nvvmGetErrorString(NVVM_ERROR_COMPILATION), "NVVM_ERROR_COMPILATION"));
  CHECK(!strcmp(nvvmGetErrorString((nvvmResult)10), "NVVM_ERROR not found"));
  CHECK(!strcmp(nvvmGetErrorString((nvvmResult)-1), "NVVM_ERROR not found"));
}

static void null_pointers(void) {
  size_t size;
  char byte;
  nvvmResult results[] = {
      nvvmCreateProgram(NULL),           nvvmAddModuleToProgram(NULL, "x", 1, ""),
      nvvmDestroyProgram(NULL),          nvvmLazyAddModuleToProgram(NULL, "x", 1, ""),
      nvvmVerifyProgram(NULL, 0, NULL),  nvvmGetCompiledResultSize(NULL, &size),
      nvvmCompileProgram(NULL, 0, NULL), nvvmGetCompiledResult(NULL, &byte),
      nvvmGetProgramLog(NULL, &byte),    nvvmGetProgramLogSize(NULL, &size)};
  for (size_t i = 0; i < sizeof results / sizeof *results; i++) CHECK(results[i] == NVVM_ERROR_INVALID_PROGRAM);

  nvvmProgram program = program_of(kernel);
  CHECK(ptx_has(program, "") && log_has(program, ""));
  CHECK(nvvmAddModuleToProgram(program, NULL, 1, "") == NVVM_ERROR_INVALID_INPUT);
  CHECK(nvvmLazyAddModuleToProgram(program, "x", 0, "") == NVVM_ERROR_INVALID_INPUT);
  CHECK(nvvmGetCompiledResultSize(program, NULL) == NVVM_ERROR_INVALID_INPUT);
  CHECK(nvvmGetProgramLog(program, NULL) == NVVM_ERROR_INVALID_INPUT);
  CHECK(nvvmCompileProgram(program, 1, NULL) == NVVM_ERROR_INVALID_OPTION);
  CHECK(nvvmCompileProgram(program, WORDS("-g", NULL)) == NVVM_ERROR_INVALID_OPTION);
  CHECK(nvvmDestroyProgram(&program) == NVVM_SUCCESS && program == NULL);
  CHECK(nvvmDestroyProgram(&program) == NVVM_ERROR_INVALID_PROGRAM);
}

static void options(void) {
  nvvmProgram program = program_of(kernel);
  add_lazily(program, library);
  CHECK(nvvmCompileProgram(program, 0, NULL) == NVVM_SUCCESS && log_has(program, ""));
  CHECK(ptx_has(program, ".target sm_75") && ptx_has(program, ".visible .entry k("));
  CHECK(ptx_has(program, "div.rn.f32") && ptx_has(program, "fma.rn.f32") && !ptx_has(program, "__nv_"));
  CHECK(nvvmCompileProgram(program, WORDS("-arch=compute_90a", "-ftz=1", "-prec-div=0", "-prec-sqrt=0")) == 0);
  CHECK(ptx_has(program, ".target sm_90a") && ptx_has(program, "fma.rn.ftz.f32") && !ptx_has(program, "div.rn"));
  CHECK(nvvmCompileProgram(program, WORDS("-fma=0", "-maxreg=40", "-ptx-version-target=88")) == NVVM_SUCCESS);
  CHECK(!ptx_has(program, "fma.") && ptx_has(program, ".maxnreg 40") && ptx_has(program, ".version 8.8"));
  CHECK(nvvmCompileProgram(program, WORDS("-opt=0", "-g", "-generate-line-info", "-numba-debug", "-nvvm-latest",
                                          "-split-compile=4", "-jump-table-density=50")) == NVVM_SUCCESS);
  CHECK(ptx_has(program, "call") && !ptx_has(program, "fma."));

  const char *wrong[] = {"-x", "--arch=compute_90", "-arch=sm_90", "-arch=compute_91", "-opt=4", "-ftz=2", "-maxreg=a"};
  for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
    CHECK(nvvmVerifyProgram(program, 1, wrong + i) == NVVM_ERROR_INVALID_OPTION);
    CHECK(nvvmCompileProgram(program, 1, wrong + i) == NVVM_ERROR_INVALID_OPTION);
    CHECK(log_has(program, wrong[i]) && log_has(program, " is an unsupported option") && ptx_has(program, ""));
  }
  CHECK(nvvmCompileProgram(program, WORDS("-arch=compute_80", "-arch=compute_80")) == NVVM_ERROR_INVALID_OPTION);
  CHECK(nvvmVerifyProgram(program, WORDS("-arch=compute_90", "-ptx-version-target=70")) == NVVM_ERROR_INVALID_OPTION);
  CHECK(nvvmCompileProgram(program, WORDS("-gen-lto")) == NVVM_ERROR_INVALID_OPTION && log_has(program, "lto=False"));
  nvvmDestroyProgram(&program);
}

static void refused(const char *module, nvvmResult verified, nvvmResult compiled, const char *message) {
  nvvmProgram program = program_of(module);
  if (CHECK(nvvmVerifyProgram(program, 0, NULL) == verified && log_has(program, message)) ||
      CHECK(nvvmCompileProgram(program, 0, NULL) == compiled && ptx_has(program, "") == (compiled != NVVM_SUCCESS)))
    printf("  for: %s\n", message);
  nvvmDestroyProgram(&program);
}

static void bad_input(void) {
  const nvvmResult ir = NVVM_ERROR_INVALID_IR, failed = NVVM_ERROR_COMPILATION, old = NVVM_ERROR_IR_VERSION_MISMATCH;
  refused(MODULE("define void @f() {\n  ret 7\n}\n"), ir, failed, "first (4, 7): parse ");
  refused(MODULE("define internal i32 @unused() {\n  %a = add i32 %b, 1\n  %b = add i32 %a, 1\n  ret i32 %a\n}\n"), ir,
          failed, "@unused");
  refused("BC\xc0\xde damaged", ir, failed, "first: error: ");
  refused("target triple = \"x86_64-linux\"\n" LAYOUT KERNEL("") VERSION(2), ir, failed, "x86_64");
  refused(LAYOUT KERNEL("") VERSION(2), ir, failed, "target triple");
  refused(TRIPLE KERNEL("") VERSION(2), ir, failed, "data layout");
  refused(MODULE("define void @a.b() {\n  ret void\n}\n"), ir, NVVM_SUCCESS, "@a.b");
  refused(TRIPLE LAYOUT KERNEL(""), old, old, "nvvmir.version");
  refused(TRIPLE LAYOUT KERNEL("") VERSION(3), old, old, "version 3.0");

  nvvmProgram program = program_of(kernel);
  CHECK(nvvmVerifyProgram(program, 0, NULL) == NVVM_SUCCESS);
  CHECK(nvvmAddModuleToProgram(program, kernel, sizeof kernel, "second") == NVVM_SUCCESS);
  CHECK(nvvmCompileProgram(program, 0, NULL) == failed);
  CHECK(nvvmVerifyProgram(program, 0, NULL) == ir && log_has(program, "defined twice"));
  nvvmDestroyProgram(&program);

  nvvmCreateProgram(&program);
  add_lazily(program, library);
  CHECK(nvvmVerifyProgram(program, 0, NULL) == NVVM_ERROR_NO_MODULE_IN_PROGRAM);
  CHECK(nvvmCompileProgram(program, 0, NULL) == NVVM_ERROR_NO_MODULE_IN_PROGRAM);
  nvvmDestroyProgram(&program);
}

static void linking(void) {
  nvvmProgram program = program_of(kernel);
  add_lazily(program, library);
  CHECK(nvvmAddModuleToProgram(program, other_library, sizeof other_library, "") == NVVM_SUCCESS);
  CHECK(nvvmCompileProgram(program, 0, NULL) == NVVM_SUCCESS);
  CHECK(ptx_has(program, "0f40A00000") && !ptx_has(program, "0f40400000") && ptx_has(program, "__nv_unused"));
  nvvmDestroyProgram(&program);

  program = program_of(MODULE("@v = external addrspace(1) global i32\n"
                              "define i32 @f() {\n  %v = load i32, i32 addrspace(1)* @v\n  ret i32 %v\n}\n"));
  add_lazily(program, MODULE("@v = addrspace(1) global i32 4321\n"));
  CHECK(nvvmCompileProgram(program, 0, NULL) == NVVM_SUCCESS && ptx_has(program, "4321"));
  nvvmDestroyProgram(&program);

  program = program_of(MODULE(KERNEL("noinline")));
  CHECK(nvvmCompileProgram(program, 0, NULL) == NVVM_SUCCESS && log_has(program, "overriding noinline attribute"));
  nvvmDestroyProgram(&program);
}

/* As Numba calls it. Whatever verifying worked out ahead must not outlive another library or other options. */
static void *verify_then_compile(void *seed) {
  for (size_t round = (size_t)seed; round < (size_t)seed + 60; round++) {
    size_t choice = round / 2 % 3;
    const char *arch = round % 5 ? "-arch=compute_80" : "-arch=compute_90";
    nvvmProgram program = program_of(kernel);
    CHECK(nvvmVerifyProgram(program, WORDS("-arch=compute_80")) == NVVM_SUCCESS);
    CHECK(ptx_has(program, "") && log_has(program, ""));
    if (choice < 2) add_lazily(program, choice ? other_library : library);
    CHECK(nvvmCompileProgram(program, WORDS(arch)) == NVVM_SUCCESS);
    CHECK(ptx_has(program, round % 5 ? "sm_80" : "sm_90"));
    CHECK(ptx_has(program, "0f40400000") == (choice == 0) && ptx_has(program, "0f40A00000") == (choice == 1));
    CHECK(ptx_has(program, ".extern .func") == (choice == 2));
    nvvmDestroyProgram(&program);
  }
  return NULL;
}

/* More libraries than are remembered, while a program holds the first. */
static void many_libraries(void) {
  nvvmProgram first = program_of(kernel);
  add_lazily(first, library);
  CHECK(nvvmVerifyProgram(first, 0, NULL) == NVVM_SUCCESS);
  for (int i = 0; i < 20; i++) {
    char name[16];
    snprintf(name, sizeof name, "library %d", i);
    nvvmProgram program = program_of(kernel);
    CHECK(nvvmLazyAddModuleToProgram(program, other_library, sizeof other_library, name) == NVVM_SUCCESS);
    CHECK(nvvmCompileProgram(program, 0, NULL) == NVVM_SUCCESS && ptx_has(program, "0f40A00000"));
    nvvmDestroyProgram(&program);
  }
  CHECK(nvvmCompileProgram(first, WORDS("-opt=2")) == NVVM_SUCCESS && ptx_has(first, "0f40400000"));
  nvvmDestroyProgram(&first);
}

int main(void) {
  versions_and_names();
  null_pointers();
  options();
  bad_input();
  linking();
  many_libraries();
  verify_then_compile(NULL);
  pthread_t threads[8];
  for (size_t i = 0; i < 8; i++) CHECK(pthread_create(threads + i, NULL, verify_then_compile, (void *)i) == 0);
  for (size_t i = 0; i < 8; i++) pthread_join(threads[i], NULL);
  return failures != 0;
}
