// The commands are those of Intel's Programmer's Reference Manuals, from Tiger Lake to Xe2.
#include "engine.hpp"

#include <cstdio>
#include <cstdlib>
#include <ctime>

namespace node {
namespace {

using std::uint32_t;
using std::uint64_t;

enum streamer_opcode : uint32_t {
    batch_end = 0x0a,
    first_with_length = 0x10,
    math = 0x1a,
    semaphore_wait = 0x1c,
    store_immediate = 0x20,
    load_register_immediate = 0x22,
    store_register = 0x24,
    flush = 0x26,
    load_register_from_memory = 0x29,
    copy_register = 0x2a,
    atomic = 0x2f,
    batch_start = 0x31,
};

enum pipeline_opcode : uint32_t {
    gpgpu_walker = 0x7105,
    compute_walker = 0x7208,
    pipe_control = 0x7a00,
};

enum post_sync_operation : uint32_t { write_value = 1, write_timestamp = 3 };

/// Within an engine's own range of registers.
constexpr uint32_t global_timestamp = 0x358, context_timestamp = 0x3a8, first_general = 0x600;

uint32_t bits(uint32_t word, unsigned first, unsigned last) {
    return word >> first & ((2U << (last - first)) - 1);
}

uint64_t wide(const uint32_t* words) { return words[0] | uint64_t{words[1]} << 32U; }
uint64_t address_in(const uint32_t* words) { return wide(words) & 0xffff'ffff'fffcU; }
uint32_t register_in(uint32_t word) { return word & 0xffcU; }
bool is_for_streamer(uint32_t head) { return bits(head, 29, 31) == 0; }

uint32_t length_of(uint32_t head) {
    const bool is_one_word = is_for_streamer(head)
                                 ? bits(head, 23, 28) < first_with_length
                                 : bits(head, 29, 31) == 3 && bits(head, 27, 28) == 1;
    return is_one_word ? 1 : bits(head, 0, 7) + 2;
}

}  // namespace

uint64_t now_in_ticks() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    return static_cast<uint64_t>(time.tv_sec * hertz + time.tv_nsec / (1'000'000'000 / hertz));
}

void require(bool holds, const char* rule) {
    if (holds) return;
    std::fprintf(stderr, "BREACH: %s\n", rule);
    std::abort();
}

void engine::advance() {
    for (const uint64_t now = now_in_ticks(); !queued.empty() && time_ <= now;) {
        batch& running = queued.front();
        if (!running.begun || was_blocked_) time_ = now;
        running.begun = true;
        const uint64_t at = running.next_command;
        const auto* const words = reinterpret_cast<command>(memory_at(at));
        running.next_command += uint64_t{4} * length_of(words[0]);
        if (!is_for_streamer(words[0])) {
            obey_pipeline(words);
        } else if ((was_blocked_ = !obey_streamer(words))) {
            running.next_command = at;
            return;
        }
    }
}

bool engine::obey_streamer(command words) {
    batch& running = queued.front();
    const uint32_t head = words[0];
    switch (bits(head, 23, 28)) {
        case batch_start:
            if (bits(head, 22, 22)) running.callers.push_back(running.next_command);
            running.next_command = address_in(words + 1);
            break;
        case batch_end:
            if (running.callers.empty()) {
                queued.pop_front();
            } else {
                running.next_command = running.callers.back();
                running.callers.pop_back();
            }
            break;
        case semaphore_wait: return semaphore_passes(words);
        case store_immediate:
            write(address_in(words + 1), bits(head, 21, 21) ? wide(words + 3) : words[3],
                  bits(head, 21, 21));
            break;
        case load_register_immediate:
            for (uint32_t i = 1; i < length_of(head); i += 2)
                registers_[register_in(words[i])] = words[i + 1];
            break;
        case load_register_from_memory:
            registers_[register_in(words[1])] =
                *reinterpret_cast<command>(memory_at(address_in(words + 2)));
            break;
        case copy_register:
            registers_[register_in(words[2])] = read_register(register_in(words[1]));
            break;
        case store_register:
            write(address_in(words + 2), read_register(register_in(words[1])), false);
            break;
        case flush: post_sync(bits(head, 14, 15), words + 1, words + 3); break;
        case atomic: apply_atomic(words); break;
        case math: calculate(words); break;
        default: break;
    }
    return true;
}

void engine::obey_pipeline(command words) {
    const uint32_t length = length_of(words[0]);
    switch (bits(words[0], 16, 31)) {
        case pipe_control: return post_sync(bits(words[1], 14, 15), words + 2, words + 4);
        case gpgpu_walker: return run_kernel(length, words[12], nullptr);
        case compute_walker: return run_kernel(length, words[9], words + (length - 13));
        default: return;
    }
}

bool engine::semaphore_passes(command words) {
    const auto* const watched = reinterpret_cast<command>(memory_at(address_in(words + 2)));
    const uint32_t seen = __atomic_load_n(watched, __ATOMIC_ACQUIRE);
    const uint32_t wanted = bits(words[0], 17, 17) ? registers_[first_general] : words[1];
    const bool outcomes[] = {(seen > wanted), seen >= wanted, seen < wanted,
                             seen <= wanted,  seen == wanted, seen != wanted};
    require(bits(words[0], 12, 14) < std::size(outcomes), "a semaphore has no such comparison");
    return outcomes[bits(words[0], 12, 14)];
}

void engine::apply_atomic(command words) {
    constexpr uint32_t increment = 5, add = 7;
    const uint32_t operation = bits(words[0], 8, 12);
    require(operation == increment || operation == add, "an atomic operation is not modelled");
    auto* const counter = reinterpret_cast<uint32_t*>(memory_at(address_in(words + 1)));
    __atomic_add_fetch(counter, operation == add ? words[3] : 1, __ATOMIC_RELEASE);
}

/// The driver only masks timestamps with it.
void engine::calculate(command words) {
    constexpr uint32_t load = 0x80, bitwise_and = 0x102, store = 0x180;
    uint32_t operands[2] = {};
    for (uint32_t i = 1; i < length_of(words[0]); ++i) {
        const uint32_t step = bits(words[i], 20, 31), first = bits(words[i], 10, 19);
        require(step == load || step == bitwise_and || step == store, "a sum is not modelled");
        if (step == load) operands[first & 1U] = registers_[first_general + 8 * (words[i] & 15U)];
        if (step == store) registers_[first_general + 8 * first] = operands[0] & operands[1];
    }
}

/// The command comes round twice: to begin the kernel, and to end it.
void engine::run_kernel(uint32_t length, uint32_t groups_along_z, command afterwards) {
    const uint64_t duration = groups_along_z * uint64_t{hertz / 100'000};
    if ((in_kernel_ = !in_kernel_)) {
        time_ += duration;
        queued.front().next_command -= uint64_t{4} * length;
        return;
    }
    const uint32_t operation = afterwards ? bits(afterwards[0], 0, 1) : 0;
    if (operation == write_value) post_sync(operation, afterwards + 1, afterwards + 3);
    if (operation != write_timestamp) return;
    // The start for the context and for the device, and then the ends. The third tells the driver
    // that all are there.
    for (const uint64_t field : {0U, 1U, 3U, 2U}) {
        write(address_in(afterwards + 1) + field * (has_wide_timestamps ? 8 : 4),
              field < 2 ? time_ - duration : time_, has_wide_timestamps);
    }
}

void engine::post_sync(uint32_t operation, command address, command value) {
    if (!operation) return;
    write(address_in(address), operation == write_timestamp ? time_ : wide(value), true);
}

uint32_t engine::read_register(uint32_t offset) {
    const uint32_t pair = offset & ~4U;
    if (pair != global_timestamp && pair != context_timestamp) return registers_[offset];
    return static_cast<uint32_t>(offset == pair ? time_ : time_ >> 32U);
}

char* engine::memory_at(uint64_t address) {
    for (const buffer& each : queued.front().buffers) {
        if (address - each.address < each.size) return each.memory + (address - each.address);
    }
    require(false, "a command touched memory that is not resident");
    return nullptr;
}

void engine::write(uint64_t address, uint64_t value, bool is_wide) {
    auto* const halves = reinterpret_cast<uint32_t*>(memory_at(address));
    if (is_wide)
        __atomic_store_n(halves + 1, static_cast<uint32_t>(value >> 32U), __ATOMIC_RELEASE);
    __atomic_store_n(halves, static_cast<uint32_t>(value), __ATOMIC_RELEASE);
}

}  // namespace node
