/* A stand-in for the CUDA driver, for the tests of benches/peers/time_kernel.py.
 *
 * Modules are numbered as they are loaded: 1 is Heddle's, 2 is libNVVM's and 3 is the delay. The first two multiply
 * the floats of their first argument by their second, move a clock, and print their launch. MOCK_ERROR is added to
 * Heddle's first result, and MOCK_NO_DEVICE and MOCK_FAULT make calls fail.
 */

#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HEDDLE = 1, NVVM, DELAY };

static char *buffers[32];
static size_t sizes[32];
static uint64_t buffer_count;
static intptr_t module_count, event_count, last_launched;
static int shared_allowed[4], launches[4];
static double now, stamps[3];

/* Device addresses are not host addresses. */
static void *host(uint64_t address, size_t size) {
    assert((uint32_t)address + size <= sizes[address >> 40]);
    return buffers[address >> 40] + (uint32_t)address;
}

int cuInit(unsigned flags) { return getenv("MOCK_NO_DEVICE") ? 100 : 0; }
int cuGetErrorString(int status, const char **text) { *text = "the mock says no"; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = 7; return 0; }
int cuDeviceGetName(char *name, int length, int device) { snprintf(name, length, "Mock GPU"); return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) { *value = which == 75 ? 8 : which == 76 ? 6 : 0; return 0; }
int cuDevicePrimaryCtxRetain(intptr_t *context, int device) { *context = (intptr_t)device << 40; return 0; }
int cuCtxPushCurrent_v2(intptr_t context) { return context != (intptr_t)7 << 40; }
int cuModuleLoadData(intptr_t *module, const char *image) { *module = ++module_count; return memcmp(image, "\177ELF", 4); }
int cuModuleGetFunction(intptr_t *function, intptr_t module, const char *name) { *function = module; return 0; }
int cuFuncGetAttribute(int *value, int which, intptr_t function) { *value = 10 * which + function; return 0; }
int cuFuncSetAttribute(intptr_t function, int which, int value) { shared_allowed[function] = value; return which != 8; }
int cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t size) { memcpy(host(to, size), from, size); return 0; }
int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t size) { memcpy(to, host(from, size), size); return 0; }
int cuEventCreate(intptr_t *event, unsigned flags) { *event = ++event_count; return 0; }
int cuEventRecord(intptr_t event, void *stream) { stamps[event] = now; return 0; }
int cuEventSynchronize(intptr_t event) { return getenv("MOCK_FAULT") && last_launched == NVVM ? 700 : 0; }
int cuEventElapsedTime(float *time, intptr_t start, intptr_t end) { *time = stamps[end] - stamps[start]; return 0; }

int cuMemAlloc_v2(uint64_t *address, size_t size) {
    buffers[++buffer_count] = malloc(size);
    sizes[buffer_count] = size;
    *address = buffer_count << 40;
    return size == 0;
}

int cuMemcpyDtoD_v2(uint64_t to, uint64_t from, size_t size) {
    memcpy(host(to, size), host(from, size), size);
    now += 100;
    return 0;
}

int cuLaunchKernel(intptr_t function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height,
                   unsigned depth, unsigned shared, void *stream, void **parameters, void **extra) {
    assert(function == DELAY || last_launched == DELAY);
    last_launched = function;
    if (function == DELAY) {
        now += 100;
        return 0;
    }
    if (shared > shared_allowed[function]) return 1;
    float *values = host(*(uint64_t *)parameters[0], width * sizeof(float));
    fprintf(stderr, "launch %d %ux%ux%u %ux%ux%u %u on %g\n", (int)function, x, y, z, width, height, depth, shared, *values);
    for (unsigned i = 0; i < width; i++) values[i] *= *(float *)parameters[1];
    if (function == HEDDLE && getenv("MOCK_ERROR")) values[0] += atof(getenv("MOCK_ERROR"));

    /* The first three launches are cold, and the sixth is disturbed. */
    int count = ++launches[function];
    now += function == HEDDLE ? 0.75 : 1;
    if (count <= 3 || count == 6) now += 8;
    return 0;
}
