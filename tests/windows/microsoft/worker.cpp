#include <gpuscope/scope.hpp>

unsigned work(void* parent) {
    const gpuscope::scope task{"task", *static_cast<gpuscope::scope_handle*>(parent)};
    GPUSCOPE_SCOPE("part");
    return 0;
}
