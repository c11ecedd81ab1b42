// Stands in for the part of Microsoft's C runtime that is linked into each program, which comes
// only with Visual Studio. The rest is in the real DLLs.

int main();

#pragma section(".CRT$XCA", read)
#pragma section(".CRT$XCZ", read)
#pragma section(".tls", read, write)
#pragma section(".tls$ZZZ", read, write)
#pragma comment(linker, "/alternatename:??_7type_info@@6B@=type_info_table")

extern "C" {

using function = void (*)();
void _initterm(const function* first, const function* last);
int _crt_atexit(function);
void exit(int);
int _initialize_narrow_environment();

// The linker sorts the static constructors between these two, and thread-local data between the
// next two.
__declspec(allocate(".CRT$XCA")) extern const function first_constructor = nullptr;
__declspec(allocate(".CRT$XCZ")) extern const function last_constructor = nullptr;
__declspec(allocate(".tls")) char _tls_start = 0;
__declspec(allocate(".tls$ZZZ")) char _tls_end = 0;

struct tls_directory {
    void *start, *end, *index, *callbacks;
    unsigned zero_fill, flags;
};
unsigned _tls_index;
extern const tls_directory _tls_used{&_tls_start, &_tls_end, &_tls_index, nullptr, 0, 0};

int _fltused;
void* type_info_table[1];

void mainCRTStartup() {
    _initialize_narrow_environment();
    _initterm(&first_constructor, &last_constructor);
    exit(main());
}

int atexit(function handler) { return _crt_atexit(handler); }

// Thread-local destructors never run. gpuscope has one only for Level Zero.
int __tlregdtor(function) { return 0; }

// The guard of a local static is 0, then -1 while it is initialised, then the epoch of its end.
constexpr int first_epoch = -2147483647 - 1;
static int epoch = first_epoch;
__declspec(thread) int _Init_thread_epoch = first_epoch;

void _Init_thread_header(int* guard) {
    int seen = -1;
    while (seen == -1) seen = __sync_val_compare_and_swap(guard, 0, -1);
    if (seen != 0) _Init_thread_epoch = epoch;
}

void _Init_thread_footer(int* guard) {
    _Init_thread_epoch = __sync_add_and_fetch(&epoch, 1);
    __atomic_store_n(guard, _Init_thread_epoch, __ATOMIC_RELEASE);
}

void _Init_thread_abort(int* guard) { *guard = 0; }
}
