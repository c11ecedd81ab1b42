// gpuscope: which GPU kernels ran in each scope of a program, and for how long.
//
//     #include <gpuscope.hpp>
//
//     void step() {
//         GPUSCOPE_SCOPE("step");
//         smooth<<<grid, block>>>(u);
//     }
//
// Run the program with GPUSCOPE=1 and read the summary on stderr at exit.
//
// This header starts the runtime. It is correct in any number of files and needed in one; the
// others compile faster with <gpuscope/scope.hpp>.
#pragma once

#include "gpuscope/report.hpp"
#include "gpuscope/scope.hpp"

#if GPUSCOPE_DETAIL_ACTIVE
#if defined(GPUSCOPE_SHARED)
#include "gpuscope/detail/runtime/shared_anchor.hpp"
#else
#include "gpuscope/detail/runtime/entry_points.hpp"
#endif
#endif
