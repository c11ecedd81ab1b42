// The kernels of solver_level_zero.cpp. The build turns them into SPIR-V with ocloc.
kernel void smooth(global const float* u, global float* next) {
    const size_t x = get_global_id(0), width = get_global_size(0);
    const size_t at = (get_global_id(1) + 1) * width + x;
    if (x == 0 || x == width - 1) return;
    next[at] = 0.25f * (u[at - 1] + u[at + 1] + u[at - width] + u[at + width]);
}
