#include <nanobind/stl/string.h>

#include <keywheel/bounded_loads.hpp>

#include "named_placement.hpp"

namespace keywheel::python {
namespace {

struct SharedLoads {
  SharedLoads(const NamedPlacement& named, double factor)
      : placement(named.placement()), loads(std::make_shared<BoundedLoads>(placement, factor)) {}

  Placement placement;
  std::shared_ptr<BoundedLoads> loads;
};

struct OwningLease {
  /// Declared first, so that it outlives the lease.
  std::shared_ptr<BoundedLoads> loads;
  Lease lease;
};

OwningLease acquire(SharedLoads& self, nb::object key) {
  const std::string_view bytes = key_bytes(key);
  self.placement.check_keys({&bytes, 1});
  return {self.loads, self.loads->acquire(bytes)};
}

}  // namespace

void bind_bounded_loads(nb::module_& module) {
  nb::class_<OwningLease>(module, "Lease")
      .def("node",
           [](const OwningLease& self) {
             return self.lease ? nb::cast(self.lease.node().name) : nb::none();
           })
      .def("release", [](OwningLease& self) { self.lease.release(); });
  nb::class_<SharedLoads>(module, "BoundedLoads")
      .def(nb::init<const NamedPlacement&, double>())
      .def("acquire", acquire, nb::arg().none())
      .def("update",
           [](SharedLoads& self, const NamedPlacement& next) {
             self.loads->update(next.placement());
             self.placement = next.placement();
           })
      .def("load",
           [](SharedLoads& self, const std::string& name) { return self.loads->load(name); })
      .def("total_load", [](SharedLoads& self) { return self.loads->total_load(); });
}

}  // namespace keywheel::python
