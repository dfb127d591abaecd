// The Python module vkops._native. vkops/_native.pyi describes it.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <atomic>

#include "eager.hpp"
#include "system.hpp"

using namespace vkops;

namespace {

// Removes the slots of each block that has all of them in this free list, as atomically as a
// lease takes one. Returns how many.
size_t drop_idle_blocks(nb::list free) {
    nb::list kept;  // made first, as making it may collect garbage, which returns slots
    std::map<const Block*, uint64_t> idle;
    for (nb::handle slot : free) {
        const Region& region = nb::cast<const Region&>(slot);
        idle[region.block.get()] += region.bytes;
    }
    for (nb::handle slot : free) {
        const Block* block = nb::cast<const Region&>(slot).block.get();
        if (idle[block] < block->bytes) kept.append(slot);
    }
    const size_t before = free.size();
    if (PyList_SetSlice(free.ptr(), 0, before, kept.ptr()) != 0) throw nb::python_error();
    return before - kept.size();
}

std::vector<Region> regions_of(const nb::list& leases) {
    std::vector<Region> regions;
    regions.reserve(leases.size());
    for (nb::handle lease : leases) regions.push_back(region_of(lease));
    return regions;
}

std::atomic<int> unlocked_threads = 0;

void unlocked(const std::function<void()>& block) {
    unlocked_threads++;
    std::shared_ptr<PyThreadState> thread(PyEval_SaveThread(), [](PyThreadState* saved) {
        unlocked_threads--;
        parked_at_exit([&] { PyEval_RestoreThread(saved); });
    });
    block();
}

// A driver crashes if its globals are destroyed under its own threads or a daemon thread. This
// runs after the last Python code, so nothing can start more work.
void quiesce() {
    if (is_forked()) return;
    while (unlocked_threads > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    Context::wait_for_all();
}

void unlocked_then_signals(const std::function<void()>& block) {
    unlocked(block);
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void set_error(const char* type, const std::string& message) {
    // A loader's message may quote a path, which need not be UTF-8.
    PyErr_Format(nb::module_::import_("vkops._errors").attr(type).ptr(), "%s", message.c_str());
}

void translate(const std::exception_ptr& thrown, void*) {
    try {
        std::rethrow_exception(thrown);
    } catch (const Error& error) {
        set_error(error.type, error.what());
    } catch (const vk::SystemError& error) {
        const std::string message = error.what();
        if (is_out_of_memory(error)) {
            set_error("OutOfMemoryError", message + "; delete tensors or work in pieces");
        } else {
            set_error(
                error.code() == vk::Result::eErrorDeviceLost ? "DeviceLostError" : "DeviceError",
                message);
        }
    }
}

void bind_devices(nb::module_& module) {
    nb::class_<Adapter>(module, "Adapter")
        .def_ro("name", &Adapter::name)
        .def_ro("kind", &Adapter::kind)
        .def_ro("queue_family", &Adapter::queue_family)
        .def_ro("timestamp_bits", &Adapter::timestamp_bits)
        .def_ro("timestamp_nanoseconds", &Adapter::timestamp_nanoseconds)
        .def_ro("features", &Adapter::features)
        .def_ro("queue_draws", &Adapter::queue_draws)
        .def_ro("chip", &Adapter::chip)
        .def_ro("limits", &Adapter::limits)
        .def_ro("fragments", &Adapter::fragments);
    module.def("adapters", [](const std::string& loader) {
        refuse_if_forked();
        auto physicals = open_instance(loader).enumeratePhysicalDevices();
        return std::vector<Adapter>(physicals.begin(), physicals.end());
    });
    nb::class_<Context>(module, "Context")
        .def(nb::new_([](const Adapter& adapter) { return make_resource<Context>(adapter); }))
        .def("memory_types", &Context::memory_types)
        .def("room_in", &Context::room_in)
        .def_rw("upload_type", &Context::upload_type)
        .def_rw("maps_tensors", &Context::maps_tensors)
        .def_ro("device_bytes", &Context::device_bytes)
        .def_ro("device_blocks", &Context::device_blocks)
        .def_ro("staging_bytes", &Context::staging_bytes);
    module.def("inject_fault", inject_fault, nb::arg(), nb::arg(), nb::arg(), nb::arg("skip") = 0);
}

void bind_memory(nb::module_& module) {
    module.def("trim_heap", trim_heap, nb::call_guard<nb::gil_scoped_release>());

    nb::class_<Region>(module, "Region")
        .def_ro("nbytes", &Region::bytes)
        .def("part", &Region::part)
        .def("address", &Region::address)
        .def("invalidate", &Region::invalidate)
        .def(
            "mapped",
            [](const Region& region) {
                uint8_t* start = region.block->mapped + region.offset;
                return nb::ndarray<nb::numpy, uint8_t>(start, {region.bytes});
            },
            nb::rv_policy::reference_internal);
    module.def("allocate",
               [](std::shared_ptr<Context> context, uint32_t bytes, uint32_t type, bool staging) {
                   return Region{make_resource<Block>(context, bytes, type, staging), 0, bytes};
               });
    nb::class_<Lease>(module, "Lease").def(nb::init<nb::list>()).def_ro("region", &Lease::slot);
    module.def("drop_idle_blocks", drop_idle_blocks);
}

void bind_work(nb::module_& module) {
    using Bytes = nb::ndarray<uint8_t, nb::ndim<1>, nb::c_contig>;
    module.attr("MAX_BINDINGS") = kMaxBindings;
    module.attr("PUSH_WORDS") = kPushWords;
    nb::class_<Pipeline>(module, "Pipeline")
        .def(nb::new_([](const Region& placeholder, nb::bytes spirv,
                         const std::vector<uint32_t>& constants, uint32_t bindings, bool in_pieces,
                         bool full_subgroups, uint32_t subgroup_size, bool statistics,
                         bool listing) {
            const Building options{in_pieces, full_subgroups, subgroup_size, statistics, listing};
            std::vector<uint32_t> words(spirv.size() / sizeof(uint32_t));
            memcpy(words.data(), spirv.data(), words.size() * sizeof(uint32_t));
            std::shared_ptr<Pipeline> pipeline;
            unlocked([&] {
                pipeline =
                    make_resource<Pipeline>(placeholder.block, words, constants, bindings, options);
            });
            return pipeline;
        }))
        .def("statistics", &Pipeline::statistics)
        .def("listings", &Pipeline::listings);
    using Step =
        std::tuple<std::shared_ptr<Pipeline>, std::vector<Binding>, decltype(Dispatch::push),
                   decltype(Dispatch::base), decltype(Dispatch::grid), uint32_t, uint64_t>;
    nb::class_<Program>(module, "Program")
        .def("__init__",
             [](Program* self, const std::vector<Step>& steps, uint64_t most_work) {
                 Program program{.most_work = most_work};
                 for (const auto& [pipeline, bindings, push, base, grid, addressed, work] : steps) {
                     program.dispatches.emplace_back(
                         new Dispatch{pipeline, bindings, push, base, grid, addressed, work});
                     program.work += work;
                 }
                 new (self) Program(std::move(program));
             })
        .def_static("joined", &Program::joined);
    nb::class_<OpTimestamp>(module, "Timestamp").def("ticks", &OpTimestamp::ticks);
    nb::class_<Stream>(module, "Stream")
        .def(nb::new_([](std::shared_ptr<Context> context) {
            return make_resource<Stream>(context, unlocked_then_signals);
        }))
        .def("run", [](Stream& stream, const Program& program,
                       nb::list leases) { stream.run(program, regions_of(leases)); })
        .def("replay", [](Stream& stream, std::shared_ptr<const Program> program,
                          nb::list leases) { stream.replay(program, regions_of(leases)); })
        .def("copy", &Stream::copy)
        .def("is_idle", &Stream::is_idle)
        .def("read",
             [](Stream& stream, const Region& source, Bytes target) {
                 return stream.read(source.part(0, target.size()), target.data());
             })
        .def("timestamp", &Stream::timestamp)
        .def("forget_replays", &Stream::forget_replays)
        .def("refuse_if_unusable", &Stream::refuse_if_unusable)
        .def("flush", &Stream::flush)
        .def("wait", &Stream::wait)
        .def("synchronize", &Stream::synchronize)
        .def_rw("reclaim", &Stream::reclaim)
        .def_rw("omit_barriers", &Stream::omit_barriers)
        .def_ro("submissions", &Stream::submissions)
        .def_ro("dispatches", &Stream::dispatches)
        .def_ro("barriers", &Stream::barriers)
        .def_ro("replays_reused", &Stream::replays_reused);
}

void bind_eager(nb::module_& module) {
    nb::class_<Shortcut>(module, "Shortcut")
        .def(nb::init<std::shared_ptr<Stream>, std::shared_ptr<const Program>, nb::list,
                      std::vector<nb::object>, std::vector<nb::list>>());
    nb::class_<Eager>(module, "Eager")
        .def(nb::init<nb::type_object, nb::type_object, nb::type_object, nb::type_object,
                      nb::frozenset, nb::callable>())
        .def("key", &Eager::key)
        .def("repeat", &Eager::repeat);
}

}  // namespace

NB_MODULE(_native, module) {
    nb::set_leak_warnings(false);  // tensors may outlive the interpreter's modules
    nb::register_exception_translator(translate);
    Py_AtExit(quiesce);
    module.attr("VERSION") = VKOPS_VERSION;
    bind_devices(module);
    bind_memory(module);
    bind_work(module);
    bind_eager(module);
}
