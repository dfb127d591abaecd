// Two things that nanobind lacks: calls that are safe at exit, and quick access to __slots__.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <thread>

namespace vkops {

namespace nb = nanobind;

// Python ends a daemon thread that asks for the lock during exit by unwinding it, which aborts
// the process when there are C++ frames on its stack. Such a thread stays here instead.
// `call` is one of Python's C functions that takes the lock, or that may run Python code.
auto parked_at_exit(const auto& call) {
    try {
        return call();
    } catch (...) {
        for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }
}

// Takes over what one of Python's C functions returned.
inline nb::object owned(PyObject* result) {
    if (!result) throw nb::python_error();
    return nb::steal(result);
}

// One of a class's __slots__, looked up once.
class Slot {
  public:
    Slot(nb::handle type, const char* name)
        : member_(type.attr(name)),
          get_(descrgetfunc(PyType_GetSlot(Py_TYPE(member_.ptr()), Py_tp_descr_get))),
          set_(descrsetfunc(PyType_GetSlot(Py_TYPE(member_.ptr()), Py_tp_descr_set))) {}

    nb::object of(nb::handle object) const {
        return owned(get_(member_.ptr(), object.ptr(), nullptr));
    }
    void set(nb::handle object, nb::handle value) const {
        if (set_(member_.ptr(), object.ptr(), value.ptr()) != 0) throw nb::python_error();
    }

  private:
    nb::object member_;
    descrgetfunc get_;
    descrsetfunc set_;
};

}  // namespace vkops
