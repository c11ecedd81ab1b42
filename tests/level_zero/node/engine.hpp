// As much of a GPU's engine as Intel's real driver needs for its events to work. It obeys the
// commands that jump, wait and write. No kernel's code runs and no copy is made: a kernel takes
// 10 us for each work-group along z.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

namespace node {

constexpr int hertz = 25'000'000;

std::uint64_t now_in_ticks();
void require(bool holds, const char* rule);

struct buffer {
    /// On the device; 0 until a batch has used it.
    std::uint64_t address, size;
    char* memory;
};

struct batch {
    std::vector<std::uint32_t> handles;
    /// All that it may touch: those of earlier batches stay bound.
    std::vector<buffer> buffers;
    std::uint64_t next_command;
    std::vector<std::uint64_t> callers;
    bool begun = false;
};

class engine {
public:
    /// Obeys commands until one has to wait.
    void advance();

    bool has_wide_timestamps = false;
    std::deque<batch> queued;

private:
    using command = const std::uint32_t*;

    /// False if it has to wait.
    bool obey_streamer(command words);
    void obey_pipeline(command words);
    bool semaphore_passes(command words);
    void apply_atomic(command words);
    void calculate(command words);
    void run_kernel(std::uint32_t length, std::uint32_t groups_along_z, command afterwards);
    void post_sync(std::uint32_t operation, command address, command value);
    std::uint32_t read_register(std::uint32_t offset);
    char* memory_at(std::uint64_t address);
    void write(std::uint64_t address, std::uint64_t value, bool is_wide);

    /// Commands other than kernels take none, which makes durations exact.
    std::uint64_t time_ = 0;
    bool was_blocked_ = false;
    bool in_kernel_ = false;
    std::map<std::uint32_t, std::uint32_t> registers_;
};

}  // namespace node
