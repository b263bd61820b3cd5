// The k <= 32 smallest entries in each row of a tile, as the keys of keys.py. A warp owns a row.

typedef unsigned long long Key;
constexpr Key EMPTY = 0x7F800000FFFFFFFFull;
constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xFFFFFFFFu;
constexpr int DEPTH = 4;  // loads that each thread has in flight

// A sorted list spread over a warp: lane i holds the i-th smallest key.
struct Shortlist {
  int lane, k;
  float limit;
  Key held, last;

  __device__ Shortlist(int lane, int k, float limit)
      : lane(lane), k(k), limit(limit), held(EMPTY), last(EMPTY) {}

  // Every lane of the warp must call this. Few entries pass, so they go in one at a time.
  __device__ void offer(float value, int column, bool exists) {
    const int bits = __float_as_int(value);
    const Key key = (Key)(bits < 0 ? 0 : bits) << 32 | (unsigned)column;
    unsigned waiting = __ballot_sync(ALL_LANES, exists && value <= limit && key < last);
    if (!waiting) return;
    for (; waiting; waiting &= waiting - 1) {
      const Key arrival = __shfl_sync(ALL_LANES, key, __ffs(waiting) - 1);
      const Key before = __shfl_up_sync(ALL_LANES, held, 1);
      if (arrival < held) held = lane > 0 && arrival < before ? before : arrival;
    }
    last = __shfl_sync(ALL_LANES, held, k - 1);
  }

  // Ids ascend, so naming the columns only now leaves the order as it is.
  __device__ void write(const long long* ids, Key* found) const {
    if (lane >= k) return;
    found[lane] = held == EMPTY ? EMPTY : held >> 32 << 32 | (Key)ids[(unsigned)held];
  }
};

// For a row-major (height, width) tile.
extern "C" __global__ void smallest_in_rows(
    const float* __restrict__ tile, const float* __restrict__ limits,
    const long long* __restrict__ ids, int height, int width, int k, Key* __restrict__ found) {
  const int lane = threadIdx.x % WARP;
  const long long row = (long long)blockIdx.x * (blockDim.x / WARP) + threadIdx.x / WARP;
  if (row >= height) return;
  Shortlist list(lane, k, limits[row]);
  for (int start = 0; start < width; start += DEPTH * WARP) {
    float values[DEPTH];
#pragma unroll
    for (int step = 0; step < DEPTH; ++step) {
      const int column = start + step * WARP + lane;
      values[step] = column < width ? tile[row * width + column] : 0;
    }
#pragma unroll
    for (int step = 0; step < DEPTH; ++step) {
      const int column = start + step * WARP + lane;
      list.offer(values[step], column, column < width);
    }
  }
  list.write(ids, found + row * k);
}

// For a tile stored as its row-major (width, height) transpose. A block of 32 warps reads 32 rows
// side by side, and turns them in shared memory.
extern "C" __global__ void __launch_bounds__(WARP * WARP) smallest_in_columns(
    const float* __restrict__ tile, const float* __restrict__ limits,
    const long long* __restrict__ ids, int height, int width, int k, Key* __restrict__ found) {
  __shared__ float patch[DEPTH * WARP][WARP + 1];  // the spare column avoids bank conflicts
  const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  const long long read = (long long)blockIdx.x * WARP + lane, row = read - lane + warp;
  Shortlist list(lane, k, row < height ? limits[row] : 0);
  for (int start = 0; start < width; start += DEPTH * WARP) {
#pragma unroll
    for (int step = 0; step < DEPTH; ++step) {
      const long long column = start + step * WARP + warp;
      const bool exists = column < width && read < height;
      patch[step * WARP + warp][lane] = exists ? tile[column * height + read] : 0;
    }
    __syncthreads();
#pragma unroll
    for (int step = 0; step < DEPTH; ++step) {
      const int column = start + step * WARP + lane;
      list.offer(patch[step * WARP + lane][warp], column, column < width && row < height);
    }
    __syncthreads();
  }
  if (row < height) list.write(ids, found + row * k);
}
