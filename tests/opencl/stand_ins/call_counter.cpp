// Counts what reaches the driver, and says so on standard error at exit.
#include <atomic>
#include <cstdio>
#include <tuple>

#include "layer.hpp"

namespace {

std::atomic<int> events, callbacks, times, names, markers, finishes;

__attribute__((destructor)) void print() {
    std::fprintf(stderr,
                 "driver: events=%d callbacks=%d times=%d names=%d markers=%d finishes=%d\n",
                 events.load(), callbacks.load(), times.load(), names.load(), markers.load(),
                 finishes.load());
}

template <auto Entry, std::atomic<int>& Count>
void count_calls(cl_icd_dispatch& table) {
    table.*Entry = [](auto... given) { return ++Count, (below.*Entry)(given...); };
}

template <auto Entry>
void count_events(cl_icd_dispatch& table) {
    table.*Entry = [](auto... given) {
        events += std::get<sizeof...(given) - 1>(std::tuple(given...)) != nullptr;
        return (below.*Entry)(given...);
    };
}

}  // namespace

static void fill(cl_icd_dispatch& table) {
    count_events<&cl_icd_dispatch::clEnqueueNDRangeKernel>(table);
    count_events<&cl_icd_dispatch::clEnqueueReadBuffer>(table);
    count_events<&cl_icd_dispatch::clEnqueueFillBuffer>(table);
    count_calls<&cl_icd_dispatch::clSetEventCallback, callbacks>(table);
    count_calls<&cl_icd_dispatch::clGetEventProfilingInfo, times>(table);
    count_calls<&cl_icd_dispatch::clGetKernelInfo, names>(table);
    count_calls<&cl_icd_dispatch::clEnqueueMarker, markers>(table);
    count_calls<&cl_icd_dispatch::clEnqueueMarkerWithWaitList, markers>(table);
    count_calls<&cl_icd_dispatch::clFinish, finishes>(table);
}
