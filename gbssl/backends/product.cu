// result = add + scale * (matrix @ block), for a CSR matrix and row-major blocks of type Real.
// One thread makes one entry, so neighbouring threads read neighbouring entries of the block,
// and each sum has a fixed order. `add` may be null.

extern "C" __global__ void product(
    const Real* __restrict__ data, const int* __restrict__ indices, const int* __restrict__ indptr,
    const Real* __restrict__ block, Real scale, const Real* __restrict__ add, long long size,
    int width, Real* __restrict__ result) {
  const long long place = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (place >= size) return;
  const long long row = place / width;
  const Real* column = block + (place - row * width);
  const int stop = indptr[row + 1];
  Real sum = 0;
#pragma unroll 4
  for (int entry = indptr[row]; entry < stop; ++entry) {
    sum += data[entry] * column[(long long)indices[entry] * width];
  }
  result[place] = add ? add[place] + scale * sum : scale * sum;
}
