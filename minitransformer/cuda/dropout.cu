// Dropout, with one thread for each of the n entries.
#include "common.cuh"

// keep = 0 or `scale`, by a hash of the entry's number: hashed_mask in masks.py.
extern "C" __global__ void dropout_mask(
    float* keep, long long n, unsigned long long key, unsigned long long threshold, float scale) {
    long long i = thread_number();
    if (i >= n) return;
    unsigned long long bits = i * 0x9E3779B97F4A7C15ull + key;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ull;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBull;
    keep[i] = bits >= threshold ? scale : 0;
}

// The backward pass is one product, dy * keep, so CuPy's own kernel does that.
extern "C" __global__ void residual_dropout(
    const float* x, const float* branch, const float* keep, float* y, long long n) {
    long long i = thread_number();
    if (i < n) y[i] = x[i] + branch[i] * keep[i];
}
