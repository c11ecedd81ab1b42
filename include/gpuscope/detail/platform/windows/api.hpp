// The few Windows functions that we call. windows.h would bring its macros into the application;
// these declarations have exactly its types, so that it may come before or after them.
#pragma once

#include "../../base/compiler.hpp"

struct _BY_HANDLE_FILE_INFORMATION;
struct _FILETIME;
struct _OVERLAPPED;
struct _RTL_SRWLOCK;
struct _SECURITY_ATTRIBUTES;
union _LARGE_INTEGER;
#if defined(NO_STRICT)
#define GPUSCOPE_HANDLE(name) void*
#else
struct HINSTANCE__;
struct HKEY__;
#define GPUSCOPE_HANDLE(name) name##__*
#endif

#if defined(_MSC_VER)
#pragma comment(lib, "advapi32")
#endif

// Outside the hidden namespace, which is for what we define.
namespace gpuscope::win32 {

using dword = unsigned long;
using handle = void*;
using module_handle = GPUSCOPE_HANDLE(HINSTANCE);
using key_handle = GPUSCOPE_HANDLE(HKEY);
using procedure = long long (*)();

#define GPUSCOPE_IMPORT __declspec(dllimport)
extern "C" {
GPUSCOPE_IMPORT dword GetLastError();
GPUSCOPE_IMPORT void SetLastError(dword);
GPUSCOPE_IMPORT int CloseHandle(handle);
GPUSCOPE_IMPORT handle CreateEventW(_SECURITY_ATTRIBUTES*, int, int, const wchar_t*);
GPUSCOPE_IMPORT int SetEvent(handle);
GPUSCOPE_IMPORT dword WaitForSingleObject(handle, dword);
GPUSCOPE_IMPORT handle GetCurrentProcess();
GPUSCOPE_IMPORT dword GetCurrentProcessId();
GPUSCOPE_IMPORT handle GetCurrentThread();
GPUSCOPE_IMPORT dword GetCurrentThreadId();
GPUSCOPE_IMPORT void* LocalFree(void*);
GPUSCOPE_IMPORT wchar_t* GetCommandLineW();
GPUSCOPE_IMPORT int GetComputerNameW(wchar_t*, dword*);
GPUSCOPE_IMPORT dword GetEnvironmentVariableA(const char*, char*, dword);
GPUSCOPE_IMPORT dword GetEnvironmentVariableW(const wchar_t*, wchar_t*, dword);
GPUSCOPE_IMPORT int MultiByteToWideChar(unsigned, dword, const char*, int, wchar_t*, int);
GPUSCOPE_IMPORT int WideCharToMultiByte(unsigned, dword, const wchar_t*, int, char*, int,
                                        const char*, int*);

GPUSCOPE_IMPORT handle GetStdHandle(dword);
GPUSCOPE_IMPORT dword GetFileType(handle);
GPUSCOPE_IMPORT int SetConsoleCtrlHandler(int (*)(dword), int);
GPUSCOPE_IMPORT int GetConsoleMode(handle, dword*);
GPUSCOPE_IMPORT int WriteConsoleW(handle, const void*, dword, dword*, void*);
GPUSCOPE_IMPORT int WriteFile(handle, const void*, dword, dword*, _OVERLAPPED*);
GPUSCOPE_IMPORT handle CreateFileW(const wchar_t*, dword, dword, _SECURITY_ATTRIBUTES*, dword,
                                   dword, handle);
GPUSCOPE_IMPORT dword SetFilePointer(handle, long, long*, dword);
GPUSCOPE_IMPORT int SetEndOfFile(handle);
GPUSCOPE_IMPORT int SetFileTime(handle, const _FILETIME*, const _FILETIME*, const _FILETIME*);
GPUSCOPE_IMPORT void GetSystemTimeAsFileTime(_FILETIME*);
GPUSCOPE_IMPORT int GetFileInformationByHandle(handle, _BY_HANDLE_FILE_INFORMATION*);
GPUSCOPE_IMPORT int MoveFileExW(const wchar_t*, const wchar_t*, dword);
GPUSCOPE_IMPORT dword GetFullPathNameW(const wchar_t*, dword, wchar_t*, wchar_t**);
GPUSCOPE_IMPORT dword GetTempPathW(dword, wchar_t*);

int K32EnumProcessModules(handle, module_handle*, dword, dword*);
GPUSCOPE_IMPORT module_handle GetModuleHandleW(const wchar_t*);
GPUSCOPE_IMPORT int GetModuleHandleExW(dword, const wchar_t*, module_handle*);
GPUSCOPE_IMPORT dword GetModuleFileNameW(module_handle, wchar_t*, dword);
GPUSCOPE_IMPORT module_handle LoadLibraryExW(const wchar_t*, handle, dword);
GPUSCOPE_IMPORT int FreeLibrary(module_handle);
GPUSCOPE_IMPORT procedure GetProcAddress(module_handle, const char*);
GPUSCOPE_IMPORT int SetThreadErrorMode(dword, dword*);

GPUSCOPE_IMPORT void AcquireSRWLockExclusive(_RTL_SRWLOCK*);
GPUSCOPE_IMPORT unsigned char TryAcquireSRWLockExclusive(_RTL_SRWLOCK*);
GPUSCOPE_IMPORT void ReleaseSRWLockExclusive(_RTL_SRWLOCK*);
GPUSCOPE_IMPORT handle CreateMutexW(_SECURITY_ATTRIBUTES*, int, const wchar_t*);
GPUSCOPE_IMPORT void Sleep(dword);
GPUSCOPE_IMPORT dword FlsAlloc(void (*)(void*));
GPUSCOPE_IMPORT int FlsSetValue(dword, void*);
GPUSCOPE_IMPORT int IsThreadAFiber();
GPUSCOPE_IMPORT int QueryPerformanceCounter(_LARGE_INTEGER*);
GPUSCOPE_IMPORT int QueryPerformanceFrequency(_LARGE_INTEGER*);

GPUSCOPE_IMPORT long RegGetValueW(key_handle, const wchar_t*, const wchar_t*, dword, dword*, void*,
                                  dword*);
GPUSCOPE_IMPORT int CheckTokenMembership(handle, void*, int*);
}
#undef GPUSCOPE_IMPORT
#undef GPUSCOPE_HANDLE

constexpr dword file_not_found = 2, path_not_found = 3, file_exists = 80, disk_full = 112;
constexpr dword standard_output = static_cast<dword>(-11);
constexpr dword standard_error = static_cast<dword>(-12);
constexpr dword pin_module = 1;
constexpr dword module_from_address = 4;

}  // namespace gpuscope::win32
