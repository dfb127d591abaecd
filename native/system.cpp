#include "system.hpp"

#include <cstdio>
#include <cstdlib>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#else
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace vkops {

#ifdef _WIN32

void* open_library(const std::string& path, std::string& why) {
    std::wstring wide(MultiByteToWideChar(CP_UTF8, 0, path.c_str(), -1, nullptr, 0), L'\0');
    MultiByteToWideChar(CP_UTF8, 0, path.c_str(), -1, wide.data(), int(wide.size()));
    // Neither PATH nor the current folder is searched, but a library's own folder is.
    const bool has_folder = path.find_first_of("\\/") != path.npos;
    const DWORD places =
        LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | (has_folder ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0);
    const HMODULE library = LoadLibraryExW(wide.c_str(), nullptr, places);
    const DWORD error = GetLastError();
    why = path + " does not load: Windows error " + std::to_string(error);
    return library;
}

void* library_function(void* library, const char* name) {
    return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

void on_fork_in_child(void (*)()) {}

bool can_map(size_t bytes) {
    void* trial = VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    return trial && VirtualFree(trial, 0, MEM_RELEASE);
}

#else

void* open_library(const std::string& path, std::string& why) {
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library) why = dlerror();
    return library;
}

void* library_function(void* library, const char* name) { return dlsym(library, name); }

void on_fork_in_child(void (*hook)()) {
    pthread_atfork(nullptr, nullptr, hook);
#ifdef __GLIBC__
    // In a child, NVIDIA's exit handler crashes, and leaves the parent to hang at its own exit.
    // This one is newer, and so comes first.
    pthread_atfork(nullptr, nullptr, [] {
        on_exit([](int status, void*) { std::fflush(nullptr), std::_Exit(status); }, nullptr);
    });
#endif
}

bool can_map(size_t bytes) {
    void* trial = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return trial != MAP_FAILED && munmap(trial, bytes) == 0;
}

#endif

void trim_heap() {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

}  // namespace vkops
