// Layer norm of x (N, D). The numbers are those of the equations in ops/layer_norm.py.
#include "common.cuh"

// One warp for each row. Lane i takes columns i, i + 32, ..., so that neighbours read neighbours.
extern "C" __global__ void layer_norm_forward(
    const float* x, const float* gain, const float* bias,
    float* y, float* x_hat, float* inverse_std, int N, int D, float eps) {
    long long row = warp_number(), first = row * D;
    if (row >= N) return;

    float sum = 0;
    for (int j = lane(); j < D; j += WARP) sum += x[first + j];
    float mean = warp_sum(sum) / D;

    float squares = 0;
    for (int j = lane(); j < D; j += WARP) {
        float centred = x[first + j] - mean;  // (1)
        squares += centred * centred;
    }
    float scale = rsqrtf(warp_sum(squares) / D + eps);  // (2), (3)
    if (lane() == 0) inverse_std[row] = scale;

    for (int j = lane(); j < D; j += WARP) {
        float normalised = (x[first + j] - mean) * scale;  // (4)
        x_hat[first + j] = normalised;
        y[first + j] = gain[j] * normalised + bias[j];  // (5)
    }
}

// One warp for each row. The first also zeroes dgain and dbias, which the next kernel adds to.
extern "C" __global__ void layer_norm_backward(
    const float* dy, const float* gain, const float* x_hat, const float* inverse_std,
    float* dx, float* dgain, float* dbias, int N, int D) {
    long long row = warp_number(), first = row * D;
    if (row >= N) return;
    for (int j = lane(); row == 0 && j < D; j += WARP) dgain[j] = dbias[j] = 0;

    float sum = 0, dot = 0;
    for (int j = lane(); j < D; j += WARP) {
        float dx_hat = dy[first + j] * gain[j];  // (8)
        sum += dx_hat;
        dot += dx_hat * x_hat[first + j];
    }
    float through_mean = warp_sum(sum) / D, through_variance = warp_sum(dot) / D;

    for (int j = lane(); j < D; j += WARP) {
        float dx_hat = dy[first + j] * gain[j];
        float inside = dx_hat - through_mean - x_hat[first + j] * through_variance;
        dx[first + j] = inside * inverse_std[row];  // (13)
    }
}

// Any number of blocks for every 32 columns, so that a narrow model fills the GPU too. Their warps
// share out the rows, and the first warp of each block adds that block's sums to the totals.
extern "C" __global__ void layer_norm_backward_parameters(
    const float* dy, const float* x_hat, float* dgain, float* dbias, int N, int D) {
    __shared__ float gains[WARPS][WARP], biases[WARPS][WARP];
    int across = (D + WARP - 1) / WARP, down = gridDim.x / across;  // blocks
    int j = blockIdx.x % across * WARP + lane(), warp = threadIdx.x / WARP;

    float gain = 0, bias = 0;
    for (long long row = blockIdx.x / across * WARPS + warp; row < N && j < D; row += down * WARPS) {
        bias += dy[row * D + j];  // (6)
        gain += dy[row * D + j] * x_hat[row * D + j];  // (7)
    }
    gains[warp][lane()] = gain;
    biases[warp][lane()] = bias;
    __syncthreads();

    if (warp > 0 || j >= D) return;
    for (int other = 1; other < WARPS; other++) {
        gain += gains[other][lane()];
        bias += biases[other][lane()];
    }
    atomicAdd(dgain + j, gain);
    atomicAdd(dbias + j, bias);
}
