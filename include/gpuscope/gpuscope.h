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

/* The rest is for code that does not run as a stack: pools, generators, coroutines and tasks. */

/* One call of a scope. It can be a parent, or be made current, on any thread and even once it has
 * closed. Its members are private. */
typedef struct gpuscope_call { /* NOLINT(modernize-use-using): this is C */
    void* token;
    const void* path;
} gpuscope_call;

/* As gpuscope_push, but it fills `call`, by which the scope is closed. */
void gpuscope_open(gpuscope_call* call, const char* name);
/* The same under `parent`, or under this thread's current scope if that is null. */
void gpuscope_open_under(gpuscope_call* call, const char* name, const gpuscope_call* parent);
/* The same, but on no thread: nothing belongs to it until it is made current. */
void gpuscope_open_detached(gpuscope_call* call, const char* name, const gpuscope_call* parent);
/* Closes any of these, in any order and on any thread. A second time, it does nothing. */
void gpuscope_close(gpuscope_call* call);

/* The scope that this thread's launches and new scopes belong to now. Closing this does nothing. */
gpuscope_call gpuscope_current(void);
/* Makes them belong to `call`. A scheduler calls this as it resumes a task, and with null, which
 * undoes it, as the task is suspended. */
void gpuscope_set_current(const gpuscope_call* call);

#ifdef __cplusplus
}
#endif

#endif
