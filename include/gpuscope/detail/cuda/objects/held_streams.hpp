// Streams that hold work which may be waiting for the program, or for another process: a wait for a
// value, a host function, or a collective. A wait of ours for such a stream might never end.
//
// A stream counts as held until a wait or a query of the program's shows that work to be over. That
// may be a wait for the stream or its context, or for an event or stream that was put behind it.
#pragma once

#include <atomic>

#include "../../base/fixed_list.hpp"
#include "../abi/call_parameters.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace cuda {

/// For one thread at a time. An event is given as a queue with no context.
class held_streams {
public:
    bool any() const { return witnesses_.size() != 0; }

    /// A wait proves something only of what happened before it began, by this clock.
    u64 now() const { return clock_; }

    GPUSCOPE_COLD void hold(const abi::queue_key& stream) {
        const u64 moment = ++clock_;
        for (witness& known : witnesses_) {
            if (!known.is_the_stream || !same_stream(known.queue, stream)) continue;
            known.covers = known.since = moment;
            return;
        }
        make_room();
        witnesses_.add({stream, moment, moment, moment, true});
    }

    /// `follower` will not finish before `leader` has finished what it has now.
    GPUSCOPE_COLD void put_behind(const abi::queue_key& follower, const abi::queue_key& leader) {
        const u64 moment = ++clock_;
        make_room();
        for (size_t i = 0, count = witnesses_.size(); i < count; ++i) {
            const witness first = witnesses_.begin()[i];
            if (!same_stream(first.queue, leader)) continue;
            witness* known = witnesses_.begin();
            while (known != witnesses_.end() &&
                   (known->hold != first.hold || !same_stream(known->queue, follower)))
                ++known;
            const witness next{follower, first.hold, first.covers, moment, false};
            if (known == witnesses_.end()) {
                witnesses_.add(next);
            } else if (known->covers < first.covers) {
                *known = next;
            }
        }
    }

    /// Its handle is about to stand for something else. Work that it holds runs on.
    GPUSCOPE_COLD void forget(const abi::queue_key& queue) {
        for (witness& known : witnesses_) {
            if (known.is_the_stream && same_stream(known.queue, queue))
                known.queue.stream = abi::queue_key::no_stream;
        }
        witnesses_.remove_if([&](const witness& known) { return same_stream(known.queue, queue); });
    }

    /// A wait that `began` then has succeeded. Without a stream, it was for the whole context.
    GPUSCOPE_COLD void finished(const abi::queue_key& queue, u64 began) {
        const bool is_whole_context = queue.stream == abi::queue_key::no_stream;
        for (size_t i = 0; i < witnesses_.size();) {
            const witness proof = witnesses_.begin()[i++];
            const bool is_awaited = is_whole_context ? proof.queue.context == queue.context
                                                     : same_stream(proof.queue, queue);
            if (!is_awaited || proof.since > began) continue;
            witnesses_.remove_if([&](const witness& known) {
                return known.hold == proof.hold && known.covers <= proof.covers;
            });
            i = 0;
        }
    }

private:
    /// A stream or event whose end shows that a held stream has got so far.
    struct witness {
        abi::queue_key queue;
        /// Names the held stream.
        u64 hold;
        /// The moment of the latest holding work that it comes after.
        u64 covers;
        /// The moment from which it does.
        u64 since;
        bool is_the_stream;
    };

    /// Forgets the oldest other witness. Failing that, a context's held streams become one, which
    /// only a wait for the context clears.
    GPUSCOPE_COLD void make_room() {
        bool has_room = !witnesses_.is_full();
        witnesses_.remove_if(
            [&](const witness& known) { return !has_room && (has_room = !known.is_the_stream); });
        if (has_room) return;
        const u64 context = witnesses_.begin()->queue.context;
        const u64 moment = ++clock_;
        witnesses_.remove_if([&](const witness& known) { return known.queue.context == context; });
        witnesses_.add({{context}, moment, moment, moment, true});
    }

    fixed_list<witness, 256> witnesses_;
    std::atomic<u64> clock_{0};
};

}  // namespace cuda
GPUSCOPE_END_DETAIL
