// Readers of a trace drop a slice that crosses another on its track, as the scopes of coroutines
// can. Such a slice is given a spare track.
#pragma once

#include "../base/arena.hpp"

GPUSCOPE_BEGIN_DETAIL

class slice_nesting {
public:
    static constexpr size_t max_spare_tracks = 1024;

    /// 0 for the thread's own track, or else a spare one's number. Slices come as they end.
    GPUSCOPE_COLD size_t place(u32 thread, i64 start, i64 end) {
        recent_slices& own = threads_[thread % max_threads];
        if (own.thread != thread) own.first = own.past = 0;
        own.thread = thread;
        size_t past = own.past;
        while (past > own.first && own.at(past - 1).start >= start) --past;
        if (past == own.first || own.at(past - 1).end <= start) {
            own.at(past) = {start, end};
            own.past = past + 1;
            if (own.past - own.first > max_slices) ++own.first;
            return 0;
        }
        size_t spare = 0;
        while (spare + 1 < max_spare_tracks && busy_until_[spare] > start) ++spare;
        busy_until_[spare] = end;
        return spare + 1;
    }

private:
    static constexpr size_t max_threads = 61, max_slices = 256;

    struct slice {
        i64 start, end;
    };

    /// Those of a thread that lie in no other so far.
    struct recent_slices {
        u32 thread;
        size_t first, past;
        slice ring[max_slices];

        slice& at(size_t place) { return ring[place % max_slices]; }
    };

    recent_slices threads_[max_threads] = {};
    i64 busy_until_[max_spare_tracks] = {};
};

GPUSCOPE_END_DETAIL
