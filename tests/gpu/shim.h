// Enough of CUDA to run screen.cu under g++: one block at a time. With -DREPLAY, for the sanitizers,
// each CUDA thread is a real one. Otherwise they take turns on one, which is far quicker.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static
using std::fabs, std::fmax, std::fmin, std::log, std::log1p, std::max, std::min, std::sqrt;

struct Dim { unsigned x; };
static Dim blockDim, gridDim;

#ifdef REPLAY
#include <thread>
static thread_local Dim threadIdx, blockIdx;
inline void let_others_run() { std::this_thread::yield(); }

template <typename Work>
void in_every_thread(Work work) {
  std::vector<std::jthread> pool;
  for (unsigned t = 0; t < blockDim.x; ++t) pool.emplace_back([=] { threadIdx.x = t, work(); });
}
#else
#include <setjmp.h>
#include <ucontext.h>
static Dim threadIdx, blockIdx;
static jmp_buf scheduler, paused[1024];

[[gnu::noinline]] static void let_others_run() {
  const Dim block = blockIdx;
  if (!_setjmp(paused[threadIdx.x])) _longjmp(scheduler, 1);
  blockIdx = block;
}

template <typename Work>
void in_every_thread(Work work) {
  static char stacks[1024][1 << 16];
  static const Work* current;
  static unsigned ended;
  static enum { NEW, PAUSED, ENDED } states[1024];
  current = &work, ended = 0, std::fill_n(states, 1024, NEW);
  for (threadIdx.x = 0; ended < blockDim.x; threadIdx.x = (threadIdx.x + 1) % blockDim.x) {
    if (states[threadIdx.x] == ENDED || _setjmp(scheduler)) continue;
    if (states[threadIdx.x] == PAUSED) _longjmp(paused[threadIdx.x], 1);
    states[threadIdx.x] = PAUSED;
    ucontext_t start;
    getcontext(&start);
    start.uc_stack = {.ss_sp = stacks[threadIdx.x], .ss_size = sizeof stacks[0]};
    makecontext(&start, [] { (*current)(), states[threadIdx.x] = ENDED, ++ended, let_others_run(); }, 0);
    setcontext(&start);
  }
}
#endif

// A barrier that does not order memory lets ThreadSanitizer see code that takes a shuffle for a fence.
template <std::memory_order ORDER>
struct Barrier {
  std::atomic<unsigned long> arrivals;
  void wait(unsigned threads) {
    const auto all = (arrivals.fetch_add(1, ORDER) / threads + 1) * threads;
    while (arrivals.load(ORDER) < all) let_others_run();
  }
};
static Barrier<std::memory_order_seq_cst> block_barrier, warp_barriers[32];
static Barrier<std::memory_order_relaxed> shuffle_barriers[32];
inline void __syncthreads() { block_barrier.wait(blockDim.x); }
inline void __syncwarp() { warp_barriers[threadIdx.x / 32].wait(32); }

template <typename T>
T __shfl_sync(unsigned, T value, unsigned lane) {
  static std::atomic<T> offers[2][1024];  // two, so that a fast lane's next offer spoils none
  static int turns[1024];
  const int turn = turns[threadIdx.x] ^= 1;
  offers[turn][threadIdx.x].store(value, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_seq_cst);  // which ThreadSanitizer does not model
  shuffle_barriers[threadIdx.x / 32].wait(32);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return offers[turn][threadIdx.x / 32 * 32 + lane].load(std::memory_order_relaxed);
}
template <typename T>
T __shfl_xor_sync(unsigned mask, T value, unsigned bits) {
  return __shfl_sync(mask, value, threadIdx.x % 32 ^ bits);
}
template <typename T>
T __shfl_up_sync(unsigned mask, T value, unsigned step) {
  const unsigned lane = threadIdx.x % 32;
  return __shfl_sync(mask, value, lane < step ? lane : lane - step);
}
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }

template <typename T>
T __ldg(const T* address) {
  return *address;
}
inline unsigned atomicAdd(unsigned* address, unsigned value) {
  return std::atomic_ref(*address).fetch_add(value, std::memory_order_relaxed);
}

// A parameter's type in NumPy's notation, with * for a pointer.
template <typename T>
std::string type_code() {
  if constexpr (std::is_pointer_v<T>) {
    return "*" + type_code<std::remove_pointer_t<T>>();
  } else {
    const char* kind = std::is_floating_point_v<T> ? "f" : std::is_signed_v<T> ? "i" : "u";
    return kind + std::to_string(sizeof(T));
  }
}
template <typename... T>
std::string signature_of(void (*)(T...)) { return ((type_code<T>() + " ") + ...); }

template <typename... T>
void run(void (*kernel)(T...), unsigned blocks, unsigned threads, void** arguments) {
  gridDim.x = blocks, blockDim.x = threads, block_barrier.arrivals = 0;
  in_every_thread([=] {
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
      [&]<size_t... I>(std::index_sequence<I...>) {
        kernel(*static_cast<T*>(arguments[I])...);
      }(std::index_sequence_for<T...>{});
      __syncthreads();
    }
  });
}
