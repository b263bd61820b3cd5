// Enough of CUDA to run a kernel on the CPU. Each thread is a fibre. A warp runs alone until it
// meets __syncthreads, so a missing barrier shows. Each array has a heap block of exactly its size.
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <tuple>
#include <type_traits>

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(...)

static struct { unsigned x; } threadIdx, blockIdx, blockDim;

namespace runner {
enum State { RUNNING, AT_BALLOT, AT_SHUFFLE, AT_BARRIER, DONE };
constexpr unsigned LANES = 32, STACK = 1 << 15;

static struct { ucontext_t context; State state; char* stack; } fibres[1024];
static ucontext_t scheduler;
static unsigned long long offered[LANES], agreed[LANES];
static void (*body)();
static struct { void* start; size_t bytes; } arrays[32];
static int array_count;

inline void need(bool holds, const char* otherwise) {
  if (!holds) std::fprintf(stderr, "%s\n", otherwise), std::exit(1);
}

inline void pause(State state) {
  fibres[threadIdx.x].state = state;
  swapcontext(&fibres[threadIdx.x].context, &scheduler);
}

inline void exchange(State state, unsigned mask, unsigned long long value) {
  need(mask == 0xFFFFFFFFu, "only whole warps can exchange values here");
  offered[threadIdx.x % LANES] = value;
  pause(state);
}

inline State run_warp(unsigned first) {
  while (true) {
    for (threadIdx.x = first; threadIdx.x < first + LANES; ++threadIdx.x) {
      swapcontext(&scheduler, &fibres[threadIdx.x].context);
    }
    const State state = fibres[first].state;
    for (unsigned lane = 0; lane < LANES; ++lane) {
      need(fibres[first + lane].state == state, "the lanes of a warp diverged");
    }
    if (state == AT_BARRIER || state == DONE) return state;
    std::memcpy(agreed, offered, sizeof agreed);
  }
}

inline void run_block() {
  for (unsigned thread = 0; thread < blockDim.x; ++thread) {
    auto& fibre = fibres[thread];
    if (!fibre.stack) fibre.stack = (char*)std::malloc(STACK);
    getcontext(&fibre.context);
    fibre.context.uc_stack = {fibre.stack, 0, STACK};
    makecontext(&fibre.context, [] { body(), pause(DONE); }, 0);
  }
  for (State state = RUNNING; state != DONE;) {
    state = run_warp(0);
    for (unsigned first = LANES; first < blockDim.x; first += LANES) {
      need(run_warp(first) == state, "a warp missed a barrier");
    }
  }
}

template <class Parameter>
Parameter read_argument() {
  using Number = std::remove_cv_t<std::remove_pointer_t<Parameter>>;
  constexpr bool is_array = std::is_pointer_v<Parameter>;
  const char kind = std::is_floating_point_v<Number> ? 'f' : std::is_signed_v<Number> ? 'i' : 'u';
  const char wanted[] = {kind, '0' + sizeof(Number), is_array ? '*' : '\0', '\0'};
  char given[8];
  size_t bytes;
  need(std::scanf("%7s %zu%*c", given, &bytes) == 2, "an argument is missing");
  if (is_array && !std::strcmp(given, "null")) return Parameter{};
  need(!std::strcmp(given, wanted), "an argument has the wrong type");
  Number* start = (Number*)std::malloc(bytes);
  need(std::fread(start, 1, bytes, stdin) == bytes, "an argument is cut short");
  if constexpr (is_array) return arrays[array_count++] = {start, bytes}, start;
  else return *start;
}
}  // namespace runner

inline void __syncthreads() { runner::pause(runner::AT_BARRIER); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }

inline int __float_as_int(float value) {
  int bits;
  return std::memcpy(&bits, &value, sizeof bits), bits;
}

inline unsigned __ballot_sync(unsigned mask, bool vote) {
  runner::exchange(runner::AT_BALLOT, mask, vote);
  unsigned votes = 0;
  for (unsigned lane = 0; lane < runner::LANES; ++lane) votes |= runner::agreed[lane] << lane;
  return votes;
}

inline unsigned long long __shfl_sync(unsigned mask, unsigned long long value, unsigned lane) {
  runner::exchange(runner::AT_SHUFFLE, mask, value);
  return runner::agreed[lane % runner::LANES];
}

inline unsigned long long __shfl_up_sync(unsigned mask, unsigned long long value, unsigned by) {
  const unsigned lane = threadIdx.x % runner::LANES;
  return __shfl_sync(mask, value, lane < by ? lane : lane - by);
}

// Reads the launch and the arguments from standard input, and writes the arrays back afterwards.
template <class... Parameters>
void launch(void (*kernel)(Parameters...)) {
  using namespace runner;
  unsigned blocks, count;
  need(std::scanf("%u %u %u%*c", &blocks, &blockDim.x, &count) == 3, "the launch is missing");
  need(count == sizeof...(Parameters), "the number of arguments is wrong");
  need(blockDim.x % LANES == 0, "a block must be whole warps");
  static const auto function = kernel;
  static const std::tuple<Parameters...> arguments{read_argument<Parameters>()...};
  body = [] { std::apply(function, arguments); };
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) run_block();
  for (int i = 0; i < array_count; ++i) std::fwrite(arrays[i].start, 1, arrays[i].bytes, stdout);
}
