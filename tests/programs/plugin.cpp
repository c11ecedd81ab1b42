#include <gpuscope/scope.hpp>

extern "C" __attribute__((visibility("default"))) void plugin_work() {
    GPUSCOPE_SCOPE(PLUGIN_NAME);
}
