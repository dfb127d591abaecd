#include "eager.hpp"

#include <list>

namespace vkops {
namespace {

nb::object blank(nb::handle type) {
    return owned(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type.ptr()), 0));
}

}  // namespace

Eager::Eager(nb::type_object tensor, nb::type_object storage, nb::type_object device,
             nb::type_object launch, nb::frozenset own_keys, nb::callable value_key)
    : tensor_(tensor),
      storage_type_(storage),
      device_(device),
      launch_(launch),
      own_keys_(own_keys),
      value_key_(value_key),
      spec_(tensor, "_spec"),
      storage_(tensor, "_storage"),
      layout_(tensor, "_layout"),
      derived_(tensor, "_derived"),
      owner_(storage, "owner"),
      memory_(storage, "memory"),
      version_(storage, "version"),
      watches_(storage, "watches"),
      is_new_(storage, "is_new"),
      output_(launch, "output"),
      shortcut_(launch, "shortcut"),
      is_alias_(launch, "is_alias"),
      launches_(owned(PyUnicode_InternFromString("_launches"))) {}

nb::object Eager::key(nb::handle check, nb::tuple operands, nb::tuple attributes) const {
    const nb::object device = owner_.of(storage_.of(operands[0]));
    if (!device.type().is(device_)) return nb::none();
    // None parts the specs and the views' layouts from the attributes.
    size_t views = 0;
    for (nb::handle operand : operands) views += !layout_.of(operand).is_none();
    nb::object key = owned(PyTuple_New(operands.size() + views + attributes.size() + 2));
    Py_ssize_t filled = 0;
    auto append = [&](nb::object part) {
        PyTuple_SetItem(key.ptr(), filled++, part.release().ptr());
    };
    append(nb::borrow(check));
    for (nb::handle operand : operands) {
        if (!owner_.of(storage_.of(operand)).is(device)) return nb::none();
        append(spec_.of(operand));
        if (nb::object layout = layout_.of(operand); !layout.is_none()) append(layout);
    }
    append(nb::none());
    for (nb::handle attribute : attributes) append(keyed(attribute));
    return key;
}

nb::object Eager::keyed(nb::handle attribute) const {
    if (attribute.is_none() || own_keys_.contains(attribute.type())) return nb::borrow(attribute);
    return owned(parked_at_exit(
        [&] { return PyObject_CallFunctionObjArgs(value_key_.ptr(), attribute.ptr(), nullptr); }));
}

nb::object Eager::repeat(nb::handle check, nb::tuple operands, nb::tuple attributes) const {
    const nb::object wanted = key(check, operands, attributes);
    if (wanted.is_none()) return wanted;
    const nb::object first = storage_.of(operands[0]), device = owner_.of(first);
    const nb::object launches = nb::getattr(device, launches_);
    // Held from here on, as another thread may empty the cache while the stream waits.
    const nb::object launch = nb::borrow(
        parked_at_exit([&] { return PyDict_GetItemWithError(launches.ptr(), wanted.ptr()); }));
    if (!launch.is_valid()) {
        if (PyErr_Occurred()) throw nb::python_error();
        return nb::none();
    }
    if (!launch.type().is(launch_)) return nb::none();
    // An alias has no shortcut, and only gives its first operand's bytes another spec.
    const nb::object shortcut = shortcut_.of(launch);
    if (shortcut.is_none() && !is_alias_.of(launch).is(Py_True)) return shortcut;
    const nb::object lease = shortcut.is_none()
                                 ? memory_.of(first)
                                 : record(nb::cast<const Shortcut&>(shortcut), operands);
    if (lease.is_none()) return lease;

    const nb::object storage = blank(storage_type_), result = blank(tensor_);
    owner_.set(storage, device);
    memory_.set(storage, lease);
    version_.set(storage, nb::none());
    watches_.set(storage, nb::none());
    is_new_.set(storage, Py_True);
    spec_.set(result, output_.of(launch));
    storage_.set(result, storage);
    layout_.set(result, nb::none());
    derived_.set(result, nb::none());
    return result;
}

// Returns the output's lease, or None if a free list is empty.
nb::object Eager::record(const Shortcut& shortcut, nb::tuple operands) const {
    std::vector<Region> regions;
    regions.reserve(operands.size() + 1 + shortcut.tables.size() + shortcut.scratch.size());
    // Held, as another thread may give an operand other memory while the stream waits.
    std::vector<nb::object> leases;
    leases.reserve(operands.size());
    for (nb::handle operand : operands) {
        regions.push_back(region_of(leases.emplace_back(memory_.of(storage_.of(operand)))));
    }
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
