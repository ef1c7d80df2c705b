/* libNVVM as a command: nvvm INPUT LIBDEVICE OUTPUT [OPTION...] */

#include <nvvm.h>
#include <stdio.h>
#include <stdlib.h>

static char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END)) perror(path), exit(1);
    *size = ftell(file);
    rewind(file);
    char *bytes = malloc(*size);
    if (!bytes || fread(bytes, 1, *size, file) != *size) perror(path), exit(1);
    fclose(file);
    return bytes;
}

int main(int count, const char **words) {
    nvvmProgram program;
    size_t size;
    if (count < 4 || nvvmCreateProgram(&program)) return 2;
    char *bytes = read_file(words[1], &size);
    if (nvvmAddModuleToProgram(program, bytes, size, words[1])) return 1;
    free(bytes);
    bytes = read_file(words[2], &size);
    if (nvvmLazyAddModuleToProgram(program, bytes, size, words[2])) return 1;
    free(bytes);

    int failed = nvvmCompileProgram(program, count - 4, words + 4) != NVVM_SUCCESS;
    (failed ? nvvmGetProgramLogSize : nvvmGetCompiledResultSize)(program, &size);
    char *text = malloc(size);
    (failed ? nvvmGetProgramLog : nvvmGetCompiledResult)(program, text);
    FILE *out = failed ? stderr : fopen(words[3], "w");
    return !out || fputs(text, out) < 0 || fclose(out) || failed;
}
