// As much of the CUDA runtime as a program needs to register its device code. It prints the device's name for each
// kernel that is launched and each variable that is written, and gives managed variables memory on the host.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <vector>

namespace {
struct Extent {
  unsigned x, y, z;
};

struct Runtime {
  std::map<const void *, const char *> names;
  std::vector<std::pair<void **, size_t>> managed;
  Extent grid, block;
};

Runtime &runtime() {
  static Runtime *state = new Runtime;
  return *state;
}

int launch(const char *stream, const void *stub, Extent block, void **arguments) {
  printf("launch %s %s %u %d\n", runtime().names.at(stub), stream, block.x, *static_cast<int *>(arguments[0]));
  return 0;
}
} // namespace

extern "C" {
void **__cudaRegisterFatBinary(void *wrapper) { return static_cast<void **>(wrapper); }
void __cudaRegisterFatBinaryEnd(void **) {}
void __cudaUnregisterFatBinary(void **) {}
void __cudaRegisterFunction(void **, const void *stub, char *, const char *name) { runtime().names[stub] = name; }
void __cudaRegisterVar(void **, const void *shadow, char *, const char *name) { runtime().names[shadow] = name; }

void __cudaRegisterManagedVar(void **, void **address, char *, const char *, int, size_t size) {
  runtime().managed.emplace_back(address, size);
}

char __cudaInitModule(void **module) {
  for (auto [address, size] : runtime().managed) {
    if (module && !*address) *address = calloc(1, size);
  }
  return 1;
}

unsigned __cudaPushCallConfiguration(Extent grid, Extent block) {
  runtime().grid = grid;
  runtime().block = block;
  return 0;
}

int __cudaPopCallConfiguration(Extent *grid, Extent *block) {
  *grid = runtime().grid;
  *block = runtime().block;
  return 0;
}

int cudaLaunchKernel(const void *stub, Extent, Extent block, void **arguments) {
  return launch("legacy", stub, block, arguments);
}

int cudaLaunchKernel_ptsz(const void *stub, Extent, Extent block, void **arguments) {
  return launch("per-thread", stub, block, arguments);
}

int cudaMemcpyToSymbol(const void *shadow) {
  printf("write %s\n", runtime().names.at(shadow));
  return 0;
}
}
