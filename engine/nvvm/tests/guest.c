// The library in a host that forks, has small stacks, or lives long. The argument says which to try.

#define _GNU_SOURCE
#include <assert.h>
#include <nvvm.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define HEADER                                                                                                         \
    "target triple = \"nvptx64-nvidia-cuda\"\ntarget datalayout = \"e\"\n"                                             \
    "!nvvmir.version = !{!0}\n!0 = !{i32 2, i32 0}\n"

static const char CALLER[] = HEADER "declare i32 @helper()\n"
                                    "define i32 @f() {\n%v = call i32 @helper()\nret i32 %v\n}\n";

// `before`, then `repeated` so many times with each `%1$d` its number and `%2$d` the next, and then `after`.
static char *text_of(const char *before, const char *repeated, int count, const char *after) {
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fputs(before, out);
    for (int index = 0; index < count; index++) fprintf(out, repeated, index, index + 1);
    fputs(after, out);
    fclose(out);
    return text;
}

static nvvmProgram program_of(const char *module, const char *library) {
    nvvmProgram program;
    assert(nvvmCreateProgram(&program) == NVVM_SUCCESS);
    assert(nvvmAddModuleToProgram(program, module, strlen(module), "module") == NVVM_SUCCESS);
    if (library) assert(nvvmLazyAddModuleToProgram(program, library, strlen(library), "library") == NVVM_SUCCESS);
    return program;
}

// Verifies, compiles and destroys it, and checks that the PTX holds `expected`.
static void finish(nvvmProgram program, const char *expected) {
    size_t size;
    assert(nvvmVerifyProgram(program, 0, NULL) == NVVM_SUCCESS);
    assert(nvvmCompileProgram(program, 0, NULL) == NVVM_SUCCESS);
    assert(nvvmGetCompiledResultSize(program, &size) == NVVM_SUCCESS);
    char *ptx = malloc(size);
    assert(nvvmGetCompiledResult(program, ptx) == NVVM_SUCCESS && strstr(ptx, expected));
    free(ptx);
    nvvmDestroyProgram(&program);
}

static char *_Atomic latest_library;
static atomic_bool is_done;

// Each library is new, so this thread spends most of its time indexing one.
static void *compile_for_ever(void *unused) {
    for (int round = 0; !is_done; round++) {
        char *library = text_of("define i32 @helper() {\nret i32 12345\n}\n", "declare void @unused%1$d()\n",
                                5000 + round, "");
        latest_library = library;
        finish(program_of(CALLER, library), "12345");
    }
    return unused;
}

static void fork_beside_a_compiling_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, compile_for_ever, NULL);
    while (!latest_library) usleep(100);
    for (int round = 0; round < 40; round++) {
        nvvmProgram inherited = program_of(CALLER, latest_library);
        pid_t child = fork();
        if (child == 0) {
            alarm(30);
            finish(program_of(CALLER, latest_library), "12345");
            finish(inherited, "12345");
            _exit(0);
        }
        int status;
        assert(waitpid(child, &status, 0) == child && status == 0);
        nvvmDestroyProgram(&inherited);
    }
    is_done = 1;
    pthread_join(thread, NULL);
}

static void *compile_nested(void *unused) {
    char *opened = text_of(HEADER "@g = global [300 x i8] zeroinitializer\ndefine ptr @f() {\nret ptr ",
                           "getelementptr (i8, ptr ", 250, "@g");
    finish(program_of(text_of(opened, ", i64 1)", 250, "\n}\n"), NULL), "250");
    return unused;
}

static void nest_on_a_small_stack(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    assert(pthread_attr_setstacksize(&attributes, 128 << 10) == 0);
    assert(pthread_create(&thread, &attributes, compile_nested, NULL) == 0);
    pthread_join(thread, NULL);
}

static long resident_bytes(void) {
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    assert(fscanf(file, "%*d %ld", &pages) == 1);
    fclose(file);
    return pages * sysconf(_SC_PAGESIZE);
}

static void outlive_a_huge_function(void) {
    char *huge = text_of(HEADER "define void @f(ptr %p, i32 %v0) {\n",
                         "%%v%2$d = mul i32 %%v%1$d, %%v%1$d\nstore volatile i32 %%v%2$d, ptr %%p\n", 150000,
                         "ret void\n}\n");
    finish(program_of(CALLER, NULL), "helper");
    long before = resident_bytes();
    finish(program_of(huge, NULL), "st.volatile");
    long kept = resident_bytes() - before;
    fprintf(stderr, "kept %ld MB\n", kept >> 20);
    assert(kept < 32 << 20);
}

int main(int count, char **words) {
    assert(count == 2);
    if (strcmp(words[1], "fork") == 0) {
        fork_beside_a_compiling_thread();
    } else if (strcmp(words[1], "stack") == 0) {
        nest_on_a_small_stack();
    } else {
        outlive_a_huge_function();
    }
}
