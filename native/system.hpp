// All that differs between operating systems. system.cpp keeps <windows.h> and its macros apart.
#pragma once

#include <cstddef>
#include <string>

namespace vkops {

// A shared library, which stays loaded. `path` is UTF-8. On failure it is null, and `why` says why.
void* open_library(const std::string& path, std::string& why);
void* library_function(void* library, const char* name);

// Where processes can fork, `hook` runs in each child, whose exit then skips the driver's handlers.
void on_fork_in_child(void (*hook)());

// Whether this process could map so many more bytes now.
bool can_map(size_t bytes);

// Gives freed memory back to the system, where the allocator does not by itself.
void trim_heap();

}  // namespace vkops
