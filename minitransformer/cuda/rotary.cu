// Rotary positions. The numbers are those of the equations in ops/rotary.py.
#include "common.cuh"

// One thread for each of the n pairs of x, which lies in memory as (B, T, H, K). `table` (T, K) has
// the sine and the cosine of each pair. `direction` is 1 going forward, and -1 going backward.
extern "C" __global__ void rotary(
    const float* x, const float* table, float* y, int n, int T, int H, int K, float direction) {
    long long pair = thread_number();
    if (pair >= n) return;
    long long i = 2 * pair, position = i / K / H % T;
    const float* angle = table + position * K + i % K;
    float sine = direction * angle[0], cosine = angle[1];
    y[i] = x[i] * cosine - x[i + 1] * sine;  // (2), (5)
    y[i + 1] = x[i] * sine + x[i + 1] * cosine;  // (3), (6)
}
