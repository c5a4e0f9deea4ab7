// Profiles and their predictions.
#include "binding.hpp"
#include "tcnum/profile_file.hpp"

namespace tcnum::python {
namespace {

/// The arguments of the Python class Prediction.
nb::tuple describe_prediction(const Prediction& made) {
  nb::list regions;
  for (const auto& [origin, shape, schedule] : made.regions)
    regions.append(nb::make_tuple(origin.row, shape.rows, origin.column, shape.columns, schedule));
  return nb::make_tuple(describe(made.unit, made.row), made.schedule, to_string(made.basis), made.note,
                        regions, to_string(made));
}

nb::tuple describe_attention(const AttentionPrediction& made) {
  return nb::make_tuple(describe(made.unit, made.row), to_string(made.kernel), made.schedule,
                        to_string(made.basis), made.note, made.is_fused, made.order());
}

nb::tuple describe_convolution(const ConvolutionPrediction& made) {
  return nb::make_tuple(describe(made.unit, made.row), made.schedule, to_string(made.basis), made.note,
                        made.is_finite_only);
}

template <class Call>
Call call_of(const Settings& fields) {
  Call call;
  for (const auto& [keyword, value] : fields) set_field(call, keyword, value);
  return call;
}

}  // namespace

void bind_profiles(nb::module_& module) {
  nb::class_<LibraryCall>(module, "LibraryCall")
      .def("__init__",
           [](LibraryCall* self, Index m, Index n, Index k, const Settings& changes) {
             LibraryCall call{m, n, k};
             for (const auto& [keyword, value] : changes) set_field(call, keyword, value);
             new (self) LibraryCall(call);
           })
      .def_ro("m", &LibraryCall::m)
      .def_ro("n", &LibraryCall::n)
      .def_ro("k", &LibraryCall::k);

  nb::class_<Profile>(module, "Profile")
      .def_static("choose", &choose_profile)
      .def_static("from_json", &profile_from_json)
      .def("provenance",
           [](const Profile& self) {
             const auto& [gpu, card, multiprocessors, library] = self.provenance();
             return std::tuple(gpu, card, multiprocessors, library);
           })
      .def("habits", &Profile::habits)
      .def("orders", &Profile::orders)
      .def("kind_of", &Profile::kind_of)
      .def("predict", [](const Profile& self,
                         const LibraryCall& call) { return describe_prediction(self.predict(call)); })
      .def_static("name_attention",
                  [](const Settings& call) { return to_string(call_of<AttentionCall>(call)); })
      .def("predict_attention",
           [](const Profile& self, const Settings& call) {
             return describe_attention(self.predict_attention(call_of<AttentionCall>(call)));
           })
      .def("follow_attention",
           [](const Profile& self, std::string_view order, const Settings& call) {
             return describe_attention(self.follow_attention(order, call_of<AttentionCall>(call)));
           })
      .def_static("name_convolution",
                  [](const Settings& call) { return to_string(call_of<ConvolutionCall>(call)); })
      .def("predict_convolution",
           [](const Profile& self, const Settings& call) {
             return describe_convolution(self.predict_convolution(call_of<ConvolutionCall>(call)));
           })
      .def("follow_convolution",
           [](const Profile& self, std::string_view order, const Settings& call) {
             return describe_convolution(self.follow_convolution(order, call_of<ConvolutionCall>(call)));
           })
      .def("follow", [](const Profile& self, std::string_view order, const LibraryCall& call) {
        return describe_prediction(self.follow(order, call));
      });
}

}  // namespace tcnum::python
