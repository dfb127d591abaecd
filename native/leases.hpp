// Slots of the pool's memory, as Python holds them.
#pragma once

#include "interpreter.hpp"
#include "resources.hpp"

namespace vkops {

// A region taken from one of the pool's free lists, which gets it back when the lease dies.
// Doing both here makes them atomic, whatever other threads or Ctrl-C do.
struct Lease {
    explicit Lease(nb::list free) : home(free) {
        const Py_ssize_t count = home.size();
        if (count == 0) throw nb::index_error("the free list is empty");
        slot = home[count - 1];
        region = &nb::cast<Region&>(slot);
        PyList_SetSlice(home.ptr(), count - 1, count, nullptr);
    }
    Lease(const Lease&) = delete;
    ~Lease() {
        if (PyList_Append(home.ptr(), slot.ptr()) != 0) PyErr_Clear();
    }

    nb::list home;
    nb::object slot;
    const Region* region;
};

inline const Region& region_of(nb::handle lease) { return *nb::cast<const Lease&>(lease).region; }

}  // namespace vkops
