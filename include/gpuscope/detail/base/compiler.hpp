// What differs between compilers. Includes nothing costly: scope.hpp depends on it.
#pragma once

#include "../../version.hpp"

// nvcc's and SYCL's device passes parse host code only to throw it away, so they get no runtime.
#if defined(GPUSCOPE_DISABLE) || defined(__CUDA_ARCH__) || defined(__SYCL_DEVICE_ONLY__)
#define GPUSCOPE_DETAIL_ACTIVE 0
#else
#define GPUSCOPE_DETAIL_ACTIVE 1
#endif

#if defined(__GNUC__)
#define GPUSCOPE_LIKELY(condition) __builtin_expect(static_cast<bool>(condition), 1)
#define GPUSCOPE_UNLIKELY(condition) __builtin_expect(static_cast<bool>(condition), 0)
#define GPUSCOPE_ALLOW_C_LIBRARY
#define GPUSCOPE_ALWAYS_INLINE __attribute__((always_inline)) inline
#define GPUSCOPE_INLINE_LAMBDA __attribute__((always_inline))
#define GPUSCOPE_NOINLINE __attribute__((noinline))
// Generating code dominates the cost of including the runtime, and cold code is cheap to generate.
// Before GCC 12, the optimize attribute also discards other options from the command line.
#if __GNUC__ >= 12 && defined(__OPTIMIZE__) && !defined(__clang__) && !defined(__NVCOMPILER)
#define GPUSCOPE_COLD                                                          \
    __attribute__((                                                            \
        cold, noinline,                                                        \
        optimize("O1", "no-tree-pta", "no-tree-dominator-opts", "no-tree-fre", \
                 "no-tree-loop-optimize", "no-move-loop-invariants", "no-tree-dse", "no-dse")))
#else
#define GPUSCOPE_COLD __attribute__((cold, noinline))
#endif
#else
#define GPUSCOPE_LIKELY(condition) (condition)
#define GPUSCOPE_UNLIKELY(condition) (condition)
// Microsoft's library marks some standard functions as deprecated.
#define GPUSCOPE_ALLOW_C_LIBRARY __pragma(warning(suppress : 4996))
#define GPUSCOPE_ALWAYS_INLINE __forceinline
#define GPUSCOPE_INLINE_LAMBDA
#define GPUSCOPE_NOINLINE __declspec(noinline)
#define GPUSCOPE_COLD __declspec(noinline)
#endif

#if defined(_WIN32)
#define GPUSCOPE_HIDDEN
#else
#define GPUSCOPE_HIDDEN __attribute__((visibility("hidden")))
#endif

#define GPUSCOPE_CONCAT_TOKENS(a, b) a##b
#define GPUSCOPE_CONCAT(a, b) GPUSCOPE_CONCAT_TOKENS(a, b)
#define GPUSCOPE_QUOTE_TOKENS(a) #a
#define GPUSCOPE_QUOTE(a) GPUSCOPE_QUOTE_TOKENS(a)

// Hidden, so that each module binds to its own copy and only the runtime table is shared.
#define GPUSCOPE_BEGIN_DETAIL    \
    namespace gpuscope::detail { \
    inline namespace GPUSCOPE_DETAIL_RELEASE GPUSCOPE_HIDDEN {
#define GPUSCOPE_END_DETAIL \
    }                       \
    }
