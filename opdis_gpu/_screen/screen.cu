// The screen on a GPU. One block takes one trial at a time: all its threads draw the sample and
// sum one column's codes, and its first warp turns the sums into a bound.
//
// cpu_draws.py and cpu_bounds.py are the same steps on a CPU, and explain them. cuda.py puts the
// constants that the two share above this text, with KIND, the statistic.

using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

constexpr int WARP = 32;
constexpr u32 ALL_LANES = 0xFFFFFFFF;

// The sample's sums in each bin. Cards add 32 bits at a time in shared memory.
__shared__ u32 counts[BINS], shares[BINS], running[BINS];

// ---- Draws ----

__device__ __forceinline__ u64 mix(u64 z) {
  z = (z ^ (z >> 30)) * MIX_1;
  z = (z ^ (z >> 27)) * MIX_2;
  return z ^ (z >> 31);
}

__device__ __forceinline__ u32 feistel_round(u32 x, u32 y, u32 key, u32 side) {
  const u32 product = (y ^ (key & 0xFFFF)) * ROUND_1;
  // The 16-bit hash is made in the upper half, where overflow masks it for nothing.
  const u32 hashed = (product ^ (product >> 16)) * (u32(ROUND_2) << 16) + (key & 0xFFFF0000);
  x += __umulhi(hashed, side);
  return min(x, x - side);
}

// One class's permutation in one trial.
struct Permutation {
  static constexpr int KEPT = 3;  // large classes need no more passes, and no class needs fewer
  u64 state, words[KEPT];
  u32 start, count, width, height, passes;

  __device__ __forceinline__ void set(const u32* classes, u32 c, u64 trial_state) {
    const u32* shape = classes + u64(c) * CLASS_FIELDS;
    start = shape[START], count = shape[COUNT], passes = shape[PASSES];
    width = shape[WIDTH], height = shape[HEIGHT];
    state = trial_state + u64(c) * MAX_PASSES * GOLDEN;
#pragma unroll
    for (int p = 0; p < KEPT; ++p) words[p] = mix(state += GOLDEN);
  }

  __device__ __forceinline__ void pass(u32& x, u32& y, u64 word) const {
    y = feistel_round(y, x, u32(word), height);
    x = feistel_round(x, y, u32(word >> 32), width);
  }

  __device__ __forceinline__ u32 position(u32 x, u32 y) const {
    if (passes) {
      do {
#pragma unroll
        for (int p = 0; p < KEPT; ++p) pass(x, y, words[p]);
        u64 later = state;
#pragma unroll 1
        for (u32 p = KEPT; p < passes; ++p) pass(x, y, mix(later += GOLDEN));
      } while (y * width + x >= count);
    }
    return start + y * width + x;
  }
};

// Rows are drawn again for each column: most trials see one, and arithmetic is cheaper than memory.
__device__ __forceinline__ void add_codes(const u16* codes, const u32* classes,
                                          const u32* slot_classes, const u16* origins, u32 size,
                                          u64 trial_state) {
  Permutation permutation;
  u32 current = ~0u;
  for (u32 slot = threadIdx.x; slot < size; slot += blockDim.x) {
    const u32 c = slot_classes[slot];
    if (c != current) permutation.set(classes, current = c, trial_state);
    const u32 position = permutation.position(origins[slot], origins[size + LANES + slot]);
    const u32 code = __ldg(codes + position);
    atomicAdd(&counts[code % BINS], 1u);
    if (code / BINS) atomicAdd(&shares[code % BINS], code / BINS);
  }
}

// ---- Bounds: every lane of the first warp calls these, and gets the same answer ----

template <typename T>
__device__ __forceinline__ T warp_sum(T value) {
  for (int step = WARP / 2; step; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
  return value;
}

__device__ __forceinline__ i64 warp_max(i64 value) {
  for (int step = WARP / 2; step; step /= 2) {
    value = max(value, __shfl_xor_sync(ALL_LANES, value, step));
  }
  return value;
}

// Fill in `running`, and return the sample's number of values.
__device__ __forceinline__ u32 accumulate(int n_bins) {
  u32 before = 0;
  for (int b = threadIdx.x; b - int(threadIdx.x) < n_bins; b += WARP) {
    u32 total = b < n_bins ? counts[b] : 0;
    for (u32 step = 1; step < WARP; step *= 2) {
      const u32 lower = __shfl_up_sync(ALL_LANES, total, step);
      if (threadIdx.x >= step) total += lower;
    }
    running[b] = before + total;
    before += __shfl_sync(ALL_LANES, total, WARP - 1);
  }
  return before;
}

// Most cards are 32 to 64 times slower in double, so each bound is first taken in float, with room
// for its rounding. That rules out most trials. Double then settles the close ones and the ties.
template <typename Real>
struct Room;
template <>
struct Room<float> {
  static constexpr bool ROUGH = true;
  static constexpr float SHARE = 1e-6f, SUM = 1e-3f, SMOOTHED = 0.05f, ENTROPY_GAP = 2e-5f;
};
template <>
struct Room<double> {
  static constexpr bool ROUGH = false;
  static constexpr double SHARE = 0, SUM = 0, SMOOTHED = 0, ENTROPY_GAP = ENTROPY_SLACK;
};

struct Column {
  const double* bins;
  int n_bins;
  u32 n, m;
  double entropy;

  __device__ __forceinline__ double at(int row, int b) const { return bins[row * BINS + b]; }
  // (data/n - sample/m) * n * m, exactly.
  __device__ __forceinline__ i64 excess(int row, int b, u32 sample) const {
    return i64(u32(at(row, b))) * m - i64(sample) * n;
  }
};

template <typename Real>
__device__ __forceinline__ Real integral(const Column& column) {
  const Real n = column.n, m = column.m, pooled = n + m, per_nm = 1 / (n * m);
  Real total = 0;
  for (int b = threadIdx.x; b < column.n_bins - 1; b += WARP) {
    const Real count = counts[b], error = column.at(ERROR, b), weight = column.at(WEIGHT, b);
    const Real mean = Real(running[b]) - Real(shares[b]) * (Real(1) / SHARE_STEPS);
    const Real doubt = error * (count + m * Real(MEAN_SLACK)) * n;
    Real delta = (fabs(Real(column.at(MEAN, b)) * m - mean * n) - doubt) * per_nm;
    delta = fmax(delta - Room<Real>::SHARE, Real(0));
    Real variance = 1;
    if (KIND == AD || KIND == DTS) {
      const Real end = Real(column.at(TOTAL, b)) + Real(running[b]);
      const Real begin = error > 0 ? end - count - Real(column.at(SIZE, b)) : end;
      const Real middle = fmin(fmax(pooled / 2, begin), end);
      variance = middle * (pooled - middle + pooled * Room<Real>::SHARE);
      variance *= 2 / (pooled * pooled * pooled);
    }
    total += KIND <= CVM ? (error > 0 ? weight : weight + count) * delta * delta / variance
                         : weight * delta / sqrt(variance);
  }
  return warp_sum(total) * (1 - Room<Real>::SUM);
}

template <typename Real>
__device__ __forceinline__ Real extremes(const Column& column) {
  i64 above = 0, below = 0;
  for (int b = threadIdx.x; b < column.n_bins - 1; b += WARP) {
    const i64 delta = column.excess(TOTAL, b, running[b]);
    above = max(above, delta), below = max(below, -delta);
  }
  const i64 largest = KIND == KS ? warp_max(max(above, below)) : warp_max(above) + warp_max(below);
  return Real(largest) / (Real(column.n) * Real(column.m)) * (1 - Room<Real>::SUM);
}

template <typename Real>
__device__ __forceinline__ Real density_distance(const Column& column, const Real* r) {
  constexpr int B = DENSITY_BINS;
  __shared__ Real smoothed[2][B];  // p - q, and q
  const Real per_m = 1 / Real(column.m), per_nm = per_m / Real(column.n);
  for (int b = threadIdx.x; b < B; b += WARP) {
    smoothed[0][b] = Real(column.excess(SIZE, b, counts[b])) * per_nm * r[b];
    smoothed[1][b] = Real(counts[b]) * per_m * r[b];
  }
  __syncwarp();
  if (threadIdx.x < 2) {
    Real* y = smoothed[threadIdx.x];
    Real near = 0, far = 0;
#pragma unroll 4
    for (int b = 0; b < B; ++b) {
      y[b] = y[b] - r[2 * B + b] * far - r[B + b] * near;
      far = near, near = y[b];
    }
    near = far = 0;
#pragma unroll 4
    for (int b = B - 1; b >= 0; --b) {
      y[b] = r[b] * y[b] - r[4 * B + b] * far - r[3 * B + b] * near;
      far = near, near = y[b];
    }
  }
  __syncwarp();
  Real total = 0;
  for (int b = threadIdx.x; b < B; b += WARP) {
    const Real gap = smoothed[0][b], q = smoothed[1][b] + Real(TINY);
    if (KIND == EUC) {
      total += gap * gap;
    } else if (KIND == AMRDD) {
      total += fabs(gap) / (q + gap / 2) / B;
    } else {  // in float, 1 + gap/q may round to 0 or below
      total += Room<Real>::ROUGH ? gap * gap / (q + gap / 2) : gap * log1p(gap / q);
    }
  }
  total = warp_sum(total);
  return (KIND == EUC ? sqrt(total) : total) * (1 - Room<Real>::SMOOTHED);
}

template <typename Real>
__device__ __forceinline__ Real entropy_distance(const Column& column) {
  Real entropy = 0;
  for (int b = threadIdx.x; b < column.n_bins; b += WARP) {
    const Real share = Real(counts[b]) / Real(column.m);
    if (counts[b]) entropy -= share * log(share);
  }
  const Real gap = fabs(Real(column.entropy) - warp_sum(entropy)) - Room<Real>::ENTROPY_GAP;
  return gap / log(Real(column.n_bins)) * (1 - Room<Real>::SUM);
}

template <typename Real>
__device__ __forceinline__ double bound(const Column& column, const Real* smoother) {
  if constexpr (KIND <= DTS) {
    return integral<Real>(column);
  } else if constexpr (KIND <= KUIPER) {
    return extremes<Real>(column);
  } else {
    const Real value = KIND == NENT ? entropy_distance<Real>(column)
                                    : density_distance<Real>(column, smoother);
    return value > Real(2 * TINY) ? value : 0;
  }
}

// Whether the first `seen` bounds, worst first, already rank after the best so far.
__device__ __forceinline__ bool has_lost(const double* known, u32 seen, const double* limits,
                                         u32 n_columns) {
  for (u32 rank = 0; rank < n_columns; ++rank) {
    u32 tying = 0, losing = 0;
    for (u32 i = threadIdx.x; i < seen; i += WARP) {
      tying += known[i] >= limits[rank];
      losing += known[i] >= limits[n_columns + rank];
    }
    if (warp_sum(losing) > rank) return true;
    if (warp_sum(tying) <= rank && limits[rank] > 0) return false;
  }
  return true;  // a tie throughout goes to the earlier trial
}

// ---- The kernel ----

// `found` counts every survivor; those past `capacity` are not stored. `scratch` has one row of
// n_columns for each block. A block's size is a multiple of WARP. Room for three blocks leaves a
// thread 80 registers; with 64, some statistics spill.
extern "C" __global__ void __launch_bounds__(MAX_THREADS, 3)
    screen(const u64* key, const u32* classes, const u32* slot_classes, const u16* origins,
           const u16* codes, const double* bins, const double* columns, const double* smoother,
           const float* rough_smoother, const double* limits, const u32* order, u32 n_rows,
           u32 size, u32 n_columns, u64 first_trial, u32 n_trials, u32 capacity, double* scratch,
           u32* found, i64* survivors, double* bounds) {
  __shared__ bool lost;
  double* known = scratch + u64(blockIdx.x) * n_columns;
  for (int b = threadIdx.x; b < BINS; b += blockDim.x) counts[b] = shares[b] = 0;
  __syncthreads();

  for (u32 offset = blockIdx.x; offset < n_trials; offset += gridDim.x) {
    const u64 trial = first_trial + offset;
    const u64 trial_state = mix(mix(trial * GOLDEN + key[0]) ^ key[1]);
    bool tied = false;
    u32 seen = 0;
    for (; seen < n_columns; ++seen) {
      const u64 j = order[seen];
      add_codes(codes + j * n_rows, classes, slot_classes, origins, size, trial_state);
      __syncthreads();
      if (threadIdx.x < WARP) {
        const double* facts = columns + j * COLUMN_FIELDS;
        const int n_bins = int(facts[N_BINS]);
        const Column column{bins + j * BIN_FIELDS * BINS, n_bins, u32(facts[N_VALUES]),
                            accumulate(n_bins), facts[ENTROPY]};
        const double scale = facts[SCALE] * (1 - SLACK), losing = limits[n_columns];
        bool loses = column.m == 0 || scale * bound(column, rough_smoother) >= losing;
        if (!loses) {
          const double value = scale * bound(column, smoother);
          if (threadIdx.x == 0) known[seen] = value;
          __syncwarp();
          tied |= value >= limits[0];
          loses = tied && has_lost(known, seen + 1, limits, n_columns);
        }
        if (threadIdx.x == 0) lost = loses;
        // A lane clears the bins that it alone has read.
        for (int b = threadIdx.x; b < BINS; b += WARP) counts[b] = shares[b] = 0;
      }
      __syncthreads();
      if (lost) break;
    }
    if (seen == n_columns && threadIdx.x < WARP) {
      const u32 place = __shfl_sync(ALL_LANES, threadIdx.x == 0 ? atomicAdd(found, 1u) : 0u, 0);
      if (place < capacity) {
        if (threadIdx.x == 0) survivors[place] = trial;
        for (u32 i = threadIdx.x; i < n_columns; i += WARP) {
          bounds[u64(place) * n_columns + order[i]] = known[i];
        }
      }
    }
  }
}
