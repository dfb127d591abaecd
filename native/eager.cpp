#include "eager.hpp"

#include <list>

namespace vkops {

Eager::Eager(nb::type_object tensor, nb::type_object device, nb::type_object launch,
             nb::frozenset own_keys, nb::callable value_key)
    : tensor_(tensor),
      device_(device),
      own_keys_(own_keys),
      value_key_(value_key),
      spec_(tensor, "_spec"),
      owner_(tensor, "_owner"),
      storage_(tensor, "_storage"),
      derived_(tensor, "_derived"),
      output_(launch, "output"),
      shortcut_(launch, "shortcut"),
      launches_(owned(PyUnicode_InternFromString("_launches"))) {}

nb::object Eager::key(nb::handle check, nb::tuple operands, nb::tuple attributes) const {
    const nb::object device = owner_.of(operands[0]);
    if (!device.type().is(device_)) return nb::none();
    // None parts the specs from the attributes.
    nb::object key = owned(PyTuple_New(operands.size() + attributes.size() + 2));
    Py_ssize_t filled = 0;
    auto append = [&](nb::object part) {
        PyTuple_SET_ITEM(key.ptr(), filled++, part.release().ptr());
    };
    append(nb::borrow(check));
    for (nb::handle operand : operands) {
        if (!owner_.of(operand).is(device)) return nb::none();
        append(spec_.of(operand));
    }
    append(nb::none());
    for (nb::handle attribute : attributes) append(keyed(attribute));
    return key;
}

nb::object Eager::keyed(nb::handle attribute) const {
    if (attribute.is_none() || own_keys_.contains(attribute.type())) return nb::borrow(attribute);
    return owned(
        parked_at_exit([&] { return PyObject_CallOneArg(value_key_.ptr(), attribute.ptr()); }));
}

nb::object Eager::repeat(nb::handle check, nb::tuple operands, nb::tuple attributes) const {
    const nb::object wanted = key(check, operands, attributes);
    if (wanted.is_none()) return wanted;
    const nb::object device = owner_.of(operands[0]), launches = nb::getattr(device, launches_);
    // Held from here on, as another thread may empty the cache while the stream waits.
    const nb::object launch = nb::borrow(
        parked_at_exit([&] { return PyDict_GetItemWithError(launches.ptr(), wanted.ptr()); }));
    if (!launch.is_valid()) {
        if (PyErr_Occurred()) throw nb::python_error();
        return nb::none();
    }
    // Without a shortcut, the op only gives its first operand's bytes another spec.
    const nb::object shortcut = shortcut_.of(launch);
    const nb::object lease = shortcut.is_none()
                                 ? storage_.of(operands[0])
                                 : record(nb::cast<const Shortcut&>(shortcut), operands);
    if (lease.is_none()) return lease;

    nb::object result =
        owned(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(tensor_.ptr()), 0));
    spec_.set(result, output_.of(launch));
    owner_.set(result, device);
    storage_.set(result, lease);
    derived_.set(result, nb::none());
    return result;
}

// Returns the output's lease, or None if a free list is empty.
nb::object Eager::record(const Shortcut& shortcut, nb::tuple operands) const {
    std::vector<Region> regions;
    regions.reserve(operands.size() + 1 + shortcut.tables.size() + shortcut.scratch.size());
    for (nb::handle operand : operands) regions.push_back(region_of(storage_.of(operand)));
    const nb::object output = nb::inst_alloc(nb::type<Lease>());
    if (shortcut.output.size() == 0) return nb::none();
    regions.push_back(*(new (nb::inst_ptr<Lease>(output)) Lease(shortcut.output))->region);
    nb::inst_mark_ready(output);
    for (nb::handle table : shortcut.tables) regions.push_back(region_of(table));
    std::list<Lease> scratch;
    for (const nb::list& free : shortcut.scratch) {
        if (free.size() == 0) return nb::none();
        regions.push_back(*scratch.emplace_back(free).region);
    }
    shortcut.stream->run(*shortcut.program, regions);
    return output;
}

}  // namespace vkops
