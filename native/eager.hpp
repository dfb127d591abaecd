// Records an eager op whose plan is cached, which takes too long in Python.
//
// No Python code runs between leasing its memory and recording it, so other threads and Ctrl-C
// come in only where they would for Stream::run().
#pragma once

#include "leases.hpp"
#include "stream.hpp"

namespace vkops {

// What recording a plan takes. Its program runs on the operands, and then on these in order.
struct Shortcut {
    std::shared_ptr<Stream> stream;
    std::shared_ptr<const Program> program;
    nb::list output;  // the free list that it is leased from
    std::vector<nb::object> tables;
    std::vector<nb::list> scratch;
};

class Eager {
  public:
    // An attribute whose type is not in `own_keys` stands in a key as `value_key` of it.
    Eager(nb::type_object tensor, nb::type_object storage, nb::type_object device,
          nb::type_object launch, nb::frozenset own_keys, nb::callable value_key);

    // The plan's key in its device's cache, or None if the operands are not all on one device.
    nb::object key(nb::handle check, nb::tuple operands, nb::tuple attributes) const;

    // The op's result; or None, with nothing done, if it needs a plan, a copy of a view, or more
    // memory.
    nb::object repeat(nb::handle check, nb::tuple operands, nb::tuple attributes) const;

  private:
    nb::object keyed(nb::handle attribute) const;
    nb::object record(const Shortcut& shortcut, nb::tuple operands) const;

    nb::type_object tensor_, storage_type_, device_, launch_;
    nb::frozenset own_keys_;
    nb::callable value_key_;
    Slot spec_, storage_, layout_, derived_;            // of a Tensor
    Slot owner_, memory_, version_, watches_, is_new_;  // of a Storage
    Slot output_, shortcut_, is_alias_;                 // of a Launch
    nb::object launches_;                               // the name of a Device's cache
};

}  // namespace vkops
