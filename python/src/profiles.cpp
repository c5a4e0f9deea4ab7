// Calls, orders, predictions and profiles.
#include <nanobind/stl/filesystem.h>

#include "binding.hpp"
#include "tcnum/profile_file.hpp"

namespace tcnum::python {
namespace {

template <class O>
nb::class_<O> bind_order(nb::module_& module, const char* name) {
  return bind_record<O>(module, name).def_ro("note", &O::note).def("__str__", [](const O& self) {
    return to_string(self);
  });
}

using Range = std::pair<Index, Index>;

/// The region takes the steps of `own`.
template <class O>
O with_region(O order, const Range& rows, const Range& columns, const O& own) {
  order.regions.push_back({{0, rows.first, columns.first},
                           {1, rows.second - rows.first, columns.second - columns.first},
                           own.steps});
  return order;
}

/// The keywords that give it, but for its regions and its note.
Keywords fields_of_order(const ProductOrder& order) {
  Keywords all = order.steps.changes.fields();
  all.insert(all.end(), {{"whole_tile", order.steps.whole_tile},
                         {"even_runs", order.steps.even_runs},
                         {"short_splits", order.steps.short_splits},
                         {"drops_rest", order.steps.drops_rest}});
  if (order.on_cores) all.push_back({"baseline", "fma"});
  if (!order.instruction.empty()) all.push_back({"instruction", order.instruction});
  return all;
}

template <class P>
nb::class_<P> bind_prediction(nb::module_& module, const char* name) {
  return nb::class_<P>(module, name)
      .def_ro("unit", &P::unit)
      .def_prop_ro(
          "row", [](const P& self) { return std::optional(self.row); }, nb::rv_policy::reference)
      .def_ro("schedule", &P::schedule)
      .def_prop_ro("basis", [](const P& self) { return to_string(self.basis); })
      .def_ro("note", &P::note)
      .def("__str__", [](const P& self) { return to_string(self); });
}

template <class Call, class O>
void bind_kind(nb::class_<Profile>& profile) {
  profile.def("predict", [](const Profile& self, const Call& call) { return self.predict(call); })
      .def("follow",
           [](const Profile& self, const Call& call, const O& order) { return self.follow(call, order); })
      .def("add", [](Profile& self, const Call& call, const O& order) { self.add(call, order); })
      .def("name_of", [](const Profile& self, const Call& call) { return self.name_of(call); });
}

}  // namespace

void bind_profiles(nb::module_& module) {
  module.attr("inferred_order_note") = inferred_order_note;
  nb::class_<LibraryCall>(module, "LibraryCall")
      .def("__init__",
           [](LibraryCall* self, Index m, Index n, Index k, const Keywords& changes) {
             new (self) LibraryCall(changed(LibraryCall{m, n, k}, changes));
           })
      .def_ro("m", &LibraryCall::m)
      .def_ro("n", &LibraryCall::n)
      .def_ro("k", &LibraryCall::k);
  bind_record<AttentionCall>(module, "AttentionCall").def_ro("keys", &AttentionCall::keys);
  bind_record<ConvolutionCall>(module, "ConvolutionCall");

  bind_order<ProductOrder>(module, "ProductOrder")
      .def("with_region", &with_region<ProductOrder>)
      .def("fields", &fields_of_order);
  bind_order<AttentionOrder>(module, "AttentionOrder");
  bind_order<ConvolutionOrder>(module, "ConvolutionOrder").def("with_region", &with_region<ConvolutionOrder>);

  nb::class_<Region>(module, "Region")
      .def("__init__",
           [](Region* self, const Range& rows, const Range& columns, const Schedule& schedule) {
             new (self) Region{{0, rows.first, columns.first},
                               {1, rows.second - rows.first, columns.second - columns.first},
                               schedule};
           })
      .def_prop_ro(
          "rows",
          [](const Region& self) { return Range(self.origin.row, self.origin.row + self.shape.rows); })
      .def_prop_ro("columns",
                   [](const Region& self) {
                     return Range(self.origin.column, self.origin.column + self.shape.columns);
                   })
      .def_ro("schedule", &Region::schedule);
  bind_prediction<Prediction>(module, "Prediction").def_ro("regions", &Prediction::regions);
  bind_prediction<AttentionPrediction>(module, "AttentionPrediction")
      .def_prop_ro("kernel", [](const AttentionPrediction& self) { return to_string(self.kernel); })
      .def_ro("is_fused", &AttentionPrediction::is_fused)
      .def("order", &AttentionPrediction::order);
  bind_prediction<ConvolutionPrediction>(module, "ConvolutionPrediction")
      .def_ro("is_finite_only", &ConvolutionPrediction::is_finite_only);

  nb::class_<Provenance>(module, "Provenance")
      .def(nb::init<std::string, std::string, int, std::string>())
      .def_ro("gpu", &Provenance::gpu)
      .def_ro("card", &Provenance::card)
      .def_ro("multiprocessors", &Provenance::multiprocessors)
      .def_ro("library", &Provenance::library);
  nb::class_<Profile> profile(module, "Profile");
  profile.def(nb::init<std::string_view>())
      .def(nb::init<const Provenance&>())
      .def_static("read", &read_profile_file)
      .def("write",
           [](const Profile& self, const std::filesystem::path& path) { write_profile_file(path, self); })
      .def_prop_ro("provenance", &Profile::provenance)
      .def("habits_for", [](const Profile& self, const LibraryCall& call,
                            const Unit& unit) { return self.habits_for(call, unit); })
      .def("order_of_routine", &Profile::order_of_routine)
      .def("orders", &Profile::orders);
  bind_kind<LibraryCall, ProductOrder>(profile);
  bind_kind<AttentionCall, AttentionOrder>(profile);
  bind_kind<ConvolutionCall, ConvolutionOrder>(profile);
}

}  // namespace tcnum::python
