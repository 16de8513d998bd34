// The screen on a GPU. One block takes one trial at a time: all its threads draw the sample and
// sum one column's codes, and its first warp turns the sums into a bound.
//
// cpu_draws.py and cpu_bounds.py are the same steps on a CPU, and explain them. cuda.py puts the
// constants that the two share above this text, with KIND, the statistic, PACKED and GROUP.

using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

constexpr int WARP = 32;
constexpr u32 ALL_LANES = 0xFFFFFFFF;

constexpr bool SQUARES = KIND == AD || KIND == CVM;
constexpr bool INTEGRAL = SQUARES || KIND == WASS || KIND == DTS;
constexpr bool EXTREMES = KIND == KS || KIND == KUIPER;

// A read from memory brings 32 bytes, however few are used. Where trials get through several
// columns, the codes of GROUP of them lie side by side in a word, and one read serves them all.
template <int>
struct Words {
  using Word = u16;
};
template <>
struct Words<4> {
  using Word = u64;
};
using Word = Words<GROUP>::Word;

// The sample's sums in each bin of each column of a group. GPUs add 32 bits at a time in shared
// memory, so only a small sample is PACKED: its count from COUNT_BIT up, and its shares below, for
// one addition a row.
__shared__ u32 counts[GROUP * BINS], shares[GROUP * BINS], running[BINS];

__device__ __forceinline__ void add(Word word) {
#pragma unroll
  for (int k = 0; k < GROUP; ++k) {
    const u32 code = u16(word >> 16 * k), b = k * BINS + code % BINS, share = code / BINS;
    atomicAdd(&counts[b], PACKED ? (1u << COUNT_BIT) + share : 1u);
    if (INTEGRAL && !PACKED) atomicAdd(&shares[b], share);
  }
}

// Put the sums of a group's column k in the place of the first's, where the bounds read them.
__device__ __forceinline__ void bring_forward(int k, int b) {
  counts[b] = counts[k * BINS + b];
  if (INTEGRAL && !PACKED) shares[b] = shares[k * BINS + b];
}

__device__ __forceinline__ u32 count_in(int b) { return PACKED ? counts[b] >> COUNT_BIT : counts[b]; }

__device__ __forceinline__ u32 shares_in(int b) {
  return PACKED ? counts[b] % (1u << COUNT_BIT) : shares[b];
}

__device__ __forceinline__ void clear(int b) {
  counts[b] = 0;
  if (INTEGRAL && !PACKED) shares[b] = 0;
}

// ---- Draws ----

__device__ __forceinline__ u64 mix(u64 z) {
  z = (z ^ (z >> 30)) * MIX_1;
  z = (z ^ (z >> 27)) * MIX_2;
  return z ^ (z >> 31);
}

// A round's key, taken apart once for all the rows of a class.
struct Round {
  u32 low, high;

  __device__ __forceinline__ void set(u32 key) { low = key & 0xFFFF, high = key & 0xFFFF0000; }

  __device__ __forceinline__ u32 operator()(u32 x, u32 y, u32 side) const {
    const u32 product = (y ^ low) * ROUND_1;
    // The 16-bit hash is made in the upper half, where overflow masks it for nothing.
    const u32 hashed = (product ^ (product >> 16)) * (u32(ROUND_2) << 16) + high;
    x += __umulhi(hashed, side);
    return min(x, x - side);
  }
};

struct Pass {
  Round first, second;

  __device__ __forceinline__ void set(u64 word) { first.set(u32(word)), second.set(word >> 32); }

  __device__ __forceinline__ void operator()(u32& x, u32& y, u32 width, u32 height) const {
    y = first(y, x, height);
    x = second(x, y, width);
  }
};

constexpr int LEAST_PASSES = 3;  // which is all that a large class takes

// Call `use(slot, table[position])` for this thread's slots in one class, and return its next slot.
template <bool LARGE, typename T, typename Use>
__device__ __forceinline__ u32 draw_class(const T* table, const u32* shape, const u32* origins,
                                          u32 slot, u64 state, Use use) {
  const u32 count = shape[COUNT], end = shape[FIRST_SLOT] + shape[QUOTA];
  const u32 width = shape[WIDTH], height = shape[HEIGHT], passes = shape[PASSES];
  // As an integer, or the compiler would add up the parts of this address for every row.
  const u64 first = reinterpret_cast<u64>(table + shape[START]);
  Pass kept[LEAST_PASSES];
#pragma unroll
  for (Pass& pass : kept) pass.set(mix(state += GOLDEN));
#pragma unroll 1
  do {
    u32 x = origins[slot] & 0xFFFF, y = origins[slot] >> 16;
    if (LARGE || passes) {
      do {
#pragma unroll
        for (const Pass& pass : kept) pass(x, y, width, height);
        u64 later = state;
#pragma unroll 1
        for (u32 p = LEAST_PASSES; !LARGE && p < passes; ++p) {
          Pass pass;
          pass.set(mix(later += GOLDEN));
          pass(x, y, width, height);
        }
      } while (y * width + x >= count);
    }
    use(slot, __ldg(reinterpret_cast<const T*>(first + u64(y * width + x) * sizeof(T))));
    slot += blockDim.x;
  } while (slot < end);
  return slot;
}

template <typename T, typename Use>
__device__ __forceinline__ void draw_trial(const T* table, const u32* classes,
                                           const u32* slot_classes, const u32* origins, u32 size,
                                           u64 trial_state, Use use) {
  for (u32 slot = threadIdx.x; slot < size;) {
    const u64 c = slot_classes[slot], state = trial_state + c * MAX_PASSES * GOLDEN;
    const u32* shape = classes + c * CLASS_FIELDS;
    slot = shape[PASSES] == LEAST_PASSES
               ? draw_class<true>(table, shape, origins, slot, state, use)
               : draw_class<false>(table, shape, origins, slot, state, use);
  }
}

// The rows themselves, for trials that array code then scores in full. A block takes one trial.
extern "C" __global__ void __launch_bounds__(MAX_THREADS)
    draw(const u32* classes, const u32* slot_classes, const u32* origins, const i64* members,
         const u64* states, u32 size, i64* rows) {
  rows += u64(blockIdx.x) * size;
  draw_trial(members, classes, slot_classes, origins, size, states[blockIdx.x],
             [=](u32 slot, i64 row) { rows[slot] = row; });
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
    u32 total = b < n_bins ? count_in(b) : 0;
    for (u32 step = 1; step < WARP; step *= 2) {
      const u32 lower = __shfl_up_sync(ALL_LANES, total, step);
      if (threadIdx.x >= step) total += lower;
    }
    if (INTEGRAL || EXTREMES) running[b] = before + total;
    before += __shfl_sync(ALL_LANES, total, WARP - 1);
  }
  return before;
}

// Most GPUs are 32 to 64 times slower in double, so each bound is first taken in float, with room
// for its rounding. That rules out most trials. Double then settles the close ones and the ties.
// They take turns with the memory for smoothing, of which a block can have little.
__shared__ union {
  float rough[2][DENSITY_BINS];
  double fine[2][DENSITY_BINS];
} smoothing;

template <typename Real>
struct Room;
template <>
struct Room<float> {
  static constexpr bool ROUGH = true;
  static constexpr float SHARE = 1e-6f, SUM = 1e-3f, SMOOTHED = 0.05f, ENTROPY_GAP = 2e-5f;
  __device__ static auto& smoothed() { return smoothing.rough; }
};
template <>
struct Room<double> {
  static constexpr bool ROUGH = false;
  static constexpr double SHARE = 0, SUM = 0, SMOOTHED = 0, ENTROPY_GAP = ENTROPY_SLACK;
  __device__ static auto& smoothed() { return smoothing.fine; }
};

// The tables in one precision. Even reading a double as a float is a slow instruction.
template <typename Real>
struct Tables {
  const Real *bins, *columns, *smoother;
};

template <typename Real>
struct Column {
  const Real *bins, *facts, *smoother;
  const u32* exact;  // the rows SIZE and TOTAL of `bins`
  int n_bins;
  u32 n, m;

  __device__ __forceinline__ Column(Tables<Real> tables, const u32* exact_bins, u64 j)
      : bins(tables.bins + j * BIN_FIELDS * BINS),
        facts(tables.columns + j * COLUMN_FIELDS),
        smoother(tables.smoother),
        exact(exact_bins + j * EXACT_FIELDS * BINS),
        n_bins(int(facts[N_BINS])),
        n(exact[TOTAL * BINS + n_bins - 1]) {}

  __device__ __forceinline__ Real at(int row, int b) const { return bins[row * BINS + b]; }
  // (data/n - sample/m) * n * m, exactly.
  __device__ __forceinline__ i64 excess(int row, int b, u32 sample) const {
    return i64(exact[row * BINS + b]) * m - i64(sample) * n;
  }
};

template <typename Real>
__device__ __forceinline__ Real integral(const Column<Real>& column) {
  const Real n = column.n, m = column.m, pooled = n + m, per_nm = 1 / (n * m);
  Real total = 0;
  for (int b = threadIdx.x; b < column.n_bins - 1; b += WARP) {
    const Real count = count_in(b), error = column.at(ERROR, b), weight = column.at(WEIGHT, b);
    const Real mean = Real(running[b]) - Real(shares_in(b)) * (Real(1) / SHARE_STEPS);
    const Real doubt = error * (count + m * Real(MEAN_SLACK)) * n;
    Real delta = (fabs(column.at(MEAN, b) * m - mean * n) - doubt) * per_nm;
    delta = fmax(delta - Room<Real>::SHARE, Real(0));
    Real variance = 1;
    if (KIND == AD || KIND == DTS) {
      const Real end = column.at(TOTAL, b) + Real(running[b]);
      const Real begin = error > 0 ? end - count - column.at(SIZE, b) : end;
      const Real middle = fmin(fmax(pooled / 2, begin), end);
      variance = middle * (pooled - middle + pooled * Room<Real>::SHARE);
      variance *= 2 / (pooled * pooled * pooled);
    }
    total += SQUARES ? (error > 0 ? weight : weight + count) * delta * delta / variance
                     : weight * delta / sqrt(variance);
  }
  return warp_sum(total) * (1 - Room<Real>::SUM);
}

template <typename Real>
__device__ __forceinline__ Real extremes(const Column<Real>& column) {
  i64 above = 0, below = 0;
  for (int b = threadIdx.x; b < column.n_bins - 1; b += WARP) {
    const i64 delta = column.excess(TOTAL, b, running[b]);
    above = max(above, delta), below = max(below, -delta);
  }
  const i64 largest = KIND == KS ? warp_max(max(above, below)) : warp_max(above) + warp_max(below);
  return Real(largest) / (Real(column.n) * Real(column.m)) * (1 - Room<Real>::SUM);
}

template <typename Real>
__device__ __forceinline__ Real density_distance(const Column<Real>& column) {
  constexpr int B = DENSITY_BINS;
  Real(&smoothed)[2][B] = Room<Real>::smoothed();  // p - q, and q
  const Real* r = column.smoother;
  const Real per_m = 1 / Real(column.m), per_nm = per_m / Real(column.n);
  for (int b = threadIdx.x; b < B; b += WARP) {
    smoothed[0][b] = Real(column.excess(SIZE, b, count_in(b))) * per_nm * r[b];
    smoothed[1][b] = Real(count_in(b)) * per_m * r[b];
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
  __syncwarp();
  total = warp_sum(total);
  return (KIND == EUC ? sqrt(total) : total) * (1 - Room<Real>::SMOOTHED);
}

template <typename Real>
__device__ __forceinline__ Real entropy_distance(const Column<Real>& column) {
  Real entropy = 0;
  for (int b = threadIdx.x; b < column.n_bins; b += WARP) {
    const Real share = Real(count_in(b)) / Real(column.m);
    if (count_in(b)) entropy -= share * log(share);
  }
  const Real gap = fabs(column.facts[ENTROPY] - warp_sum(entropy)) - Room<Real>::ENTROPY_GAP;
  return gap / log(Real(column.n_bins)) * (1 - Room<Real>::SUM);
}

template <typename Real>
__device__ __forceinline__ Real label_distance(const Column<Real>& column) {
  const Real per_nm = 1 / (Real(column.n) * Real(column.m));
  Real total = 0;
  for (int b = threadIdx.x; b < column.n_bins; b += WARP) {
    const Real gap = Real(column.excess(SIZE, b, count_in(b))) * per_nm;
    total += gap * gap;
  }
  total = warp_sum(total);
  return (column.facts[POWER] == 1 ? total : sqrt(total)) * (1 - Room<Real>::SUM);
}

template <typename Real>
__device__ __forceinline__ Real bound(const Column<Real>& column) {
  if (column.facts[POWER] > 0) return label_distance(column);
  if constexpr (INTEGRAL) {
    return integral(column);
  } else if constexpr (EXTREMES) {
    return extremes(column);
  } else {
    const Real value = KIND == NENT ? entropy_distance(column) : density_distance(column);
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
// n_columns for each block. `rough_limits` has, for each column, the unscaled bound above which a
// trial has lost. With a GROUP, `codes` has a row of words for each in turn, in `order`.
// A block's size is a multiple of WARP. Room for four of the largest leaves a
// thread 64 registers, with which a T4 holds all the threads that it can.
extern "C" __global__ void __launch_bounds__(MAX_THREADS, 4)
    screen(const u64* key, const u32* classes, const u32* slot_classes, const u32* origins,
           const Word* codes, const u32* exact_bins, const double* bins, const double* columns,
           const double* smoother, const float* rough_bins, const float* rough_columns,
           const float* rough_smoother, const double* limits, const float* rough_limits,
           const u32* order, u32 n_rows, u32 size, u32 n_columns, u64 first_trial, u32 n_trials,
           u32 capacity, double* scratch, u32* found, i64* survivors, double* bounds) {
  __shared__ bool lost;
  double* known = scratch + u64(blockIdx.x) * n_columns;
  for (int b = threadIdx.x; b < GROUP * BINS; b += blockDim.x) clear(b);
  __syncthreads();

  for (u32 offset = blockIdx.x; offset < n_trials; offset += gridDim.x) {
    const u64 trial = first_trial + offset;
    const u64 trial_state = mix(mix(trial * GOLDEN + key[0]) ^ key[1]);
    bool tied = false;
    u32 seen = 0;
    for (; seen < n_columns; seen += GROUP) {
      // Rows are drawn again for each read: most trials need one, and arithmetic is cheap.
      draw_trial(codes + u64(GROUP > 1 ? seen / GROUP : order[seen]) * n_rows, classes, slot_classes,
                 origins, size, trial_state, [](u32, Word word) { add(word); });
      __syncthreads();
      if (threadIdx.x < WARP) {
        bool loses = false;
#pragma unroll 1
        for (u32 k = 0; k < GROUP && seen + k < n_columns && !loses; ++k) {
          const u64 j = order[seen + k];
          for (int b = threadIdx.x; k && b < BINS; b += WARP) bring_forward(k, b);
          Column<float> rough({rough_bins, rough_columns, rough_smoother}, exact_bins, j);
          rough.m = accumulate(rough.n_bins);
          loses = rough.m == 0 || bound(rough) > rough_limits[j];
          if (!loses) {
            Column<double> fine({bins, columns, smoother}, exact_bins, j);
            fine.m = rough.m;
            const double value = fine.facts[SCALE] * (1 - SLACK) * bound(fine);
            if (threadIdx.x == 0) known[seen + k] = value;
            __syncwarp();
            tied |= value >= limits[0];
            loses = tied && has_lost(known, seen + k + 1, limits, n_columns);
          }
        }
        if (threadIdx.x == 0) lost = loses;
        // A lane reads, moves and clears only its own bins: every 32nd.
        for (int b = threadIdx.x; b < GROUP * BINS; b += WARP) clear(b);
      }
      __syncthreads();
      if (lost) break;
    }
    if (seen >= n_columns && threadIdx.x < WARP) {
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
