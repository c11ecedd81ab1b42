// Stands in for Metrics Discovery and the Metrics Library as far as zeInit looks at them.
#include <cstdio>
#include <cstdlib>

#define NEVER_CALLED(name)                                    \
    extern "C" void name() {                                  \
        std::fputs("BREACH: " #name " was called\n", stderr); \
        std::abort();                                         \
    }

NEVER_CALLED(OpenAdapterGroup)
NEVER_CALLED(ContextCreate_1_0)
NEVER_CALLED(ContextDelete_1_0)
