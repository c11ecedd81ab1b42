/* gpuscope for C99, and for any language that can call C. Link libgpuscope, which is
 * gpuscope::shared in CMake, and run the program with GPUSCOPE=1.
 *
 *     gpuscope_push("step");
 *     launch_kernels();
 *     gpuscope_pop();
 *
 * Any thread may call any function, and none fails. With gpuscope off they do nothing.
 */
#ifndef GPUSCOPE_GPUSCOPE_H
#define GPUSCOPE_GPUSCOPE_H

#ifdef __cplusplus
extern "C" {
#endif

/* Opens a scope on this thread. The name is copied. GPU work belongs to the innermost scope open on
 * the thread that launched it. A scope never waits for the GPU. */
void gpuscope_push(const char* name);
/* Closes the scope that this thread pushed last, if there is one. So does the thread's end. */
void gpuscope_pop(void);

/* Adds to the bytes moved and floating-point operations done by the current scope's kernels. */
void gpuscope_declare_work(double bytes, double flops);

/* Whether GPUSCOPE is on and gpuscope_finish has not been called. A pause does not change it. */
int gpuscope_enabled(void);
/* Leaves out host time and launches, on every thread, until gpuscope_resume. Does not nest. */
void gpuscope_pause(void);
void gpuscope_resume(void);
/* Forgets what was measured so far, and work already launched that has yet to run. */
void gpuscope_reset(void);
/* Reports now and stops; exit then adds nothing. */
void gpuscope_finish(void);

/* The report so far, as the text of a report file; null when off. It does not wait for the GPU.
 * Release it with gpuscope_free, which also takes null. */
char* gpuscope_snapshot_json(void);
void gpuscope_free(char* json);

#ifdef __cplusplus
}
#endif

#endif
