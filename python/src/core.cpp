// Formats, units, the catalog and schedules.
#include <cmath>

#include "binding.hpp"
#include "tcnum/profile.hpp"
#include "tcnum/request.hpp"
#include "tcnum/rounding.hpp"

namespace tcnum::python {
namespace {

template <auto Member>
constexpr auto limit = [](const Format& format) { return limits_of(format).*Member; };

void bind_formats(nb::module_& module) {
  nb::class_<Format>(module, "Format")
      .def("__init__", [](Format* self, std::string_view name) { new (self) Format(parse_format(name)); })
      .def_ro("exponent_bits", &Format::exponent_bits)
      .def_ro("fraction_bits", &Format::fraction_bits)
      .def_ro("padding_bits", &Format::padding_bits)
      .def_ro("bias", &Format::bias)
      .def_ro("is_signed", &Format::is_signed)
      .def_prop_ro("bits", &Format::bits)
      .def_prop_ro("itemsize", &Format::bytes)
      .def_prop_ro("is_integer", &Format::is_integer)
      .def_prop_ro("has_infinity", &Format::has_infinity)
      .def_prop_ro("has_nan", &Format::has_nan)
      .def_prop_ro("max", [](const Format& self) { return to_double(self, self.max_code()); })
      .def_prop_ro("min",
                   [](const Format& self) {
                     return to_double(self, from_double(self, -HUGE_VAL, {.overflow = Overflow::saturate}));
                   })
      .def_prop_ro("precision", limit<&FormatLimits::precision>)
      .def_prop_ro("min_exponent", limit<&FormatLimits::min_exponent>)
      .def_prop_ro("max_exponent", limit<&FormatLimits::max_exponent>)
      .def_prop_ro("eps", limit<&FormatLimits::eps>)
      .def_prop_ro("unit_roundoff", limit<&FormatLimits::unit_roundoff>)
      .def_prop_ro("smallest_normal", limit<&FormatLimits::smallest_normal>)
      .def_prop_ro("smallest_subnormal", limit<&FormatLimits::smallest_subnormal>)
      .def("_name", [](const Format& self) { return to_string(self); })
      .def("_holds", &holds);

  module.def("stream_seed", [](std::uint64_t seed, std::uint64_t position) {
    return SeedStream{seed, position}.next();
  });
  module.def("named_formats", [] {
    Words names;
    for (const Format& format : named_formats()) names.push_back(to_string(format));
    return names;
  });
}

void bind_conversions(nb::module_& module) {
  nb::class_<Conversion>(module, "Conversion").def(nb::init<>());
  module.def("resolve_conversion", [](const Keywords& keywords, const Format& to) {
    Changes<Conversion> given;
    for (const auto& [name, value] : keywords) given.set(name, value);
    auto [how, notes] = resolve(given, to);
    return std::pair(how, std::move(notes));
  });
  module.def(
      "convert",
      [](const MatrixView& source, const Format& to, const Conversion& how) {
        return convert(source, to, how);
      },
      nb::arg("source"), nb::arg("to"), nb::arg("how") = Conversion{}, Unlocked());
}

/// Anything that is no number, format or list of sizes is taken by its text, such as an enumerator's name.
FieldValue read_value(nb::handle source) {
  if (source.is_none()) return {};
  if (nb::isinstance<nb::bool_>(source)) return nb::cast<bool>(source);
  if (nb::isinstance<Format>(source)) return nb::cast<Format>(source);
  if (std::int64_t number = 0; nb::isinstance<nb::int_>(source) && nb::try_cast(source, number))
    return number;
  if (nb::isinstance<nb::float_>(source)) return nb::cast<double>(source);
  if (std::vector<Index> sizes; nb::try_cast(source, sizes)) return Extents(sizes);
  return nb::cast<std::string>(nb::str(source));
}

nb::object to_object(const Field& field) {
  return std::visit(
      [&]<class T>(const T& value) -> nb::object {
        if constexpr (std::is_arithmetic_v<T>) return nb::cast(value);
        return field.is_set() ? nb::cast(field.text()) : nb::none();
      },
      field.value);
}

void bind_units(nb::module_& module) {
  nb::class_<Unit>(module, "Unit")
      .def(
          "__init__",
          [](Unit* self, const Unit* base, const Keywords& changes) {
            Unit unit = base != nullptr ? *base : Unit();
            for (const Field& field : changes) set_field(unit, field.name, field.text());
            validate(unit);
            new (self) Unit(unit);
          },
          nb::arg("base").none(), nb::arg("changes"))
      .def_ro("k", &Unit::k)
      .def_prop_ro("block_size", [](const Unit& self) { return self.model.block_size; })
      .def_prop_ro("is_sparse", &Unit::is_sparse)
      .def("_list_fields", [](const Unit& self) { return fields(self); });
}

void bind_catalog(nb::module_& module) {
  constexpr auto lasting = nb::rv_policy::reference;
  nb::class_<Instruction, Unit>(module, "Instruction")
      .def_ro("architecture", &Instruction::architecture)
      .def_ro("name", &Instruction::name)
      .def_ro("m", &Instruction::m)
      .def_ro("n", &Instruction::n)
      .def_prop_ro("evidence", [](const Instruction& self) { return to_string(self.evidence); })
      .def_prop_ro("readings", [](const Instruction& self) {
        std::vector<std::pair<std::string, Unit>> all;
        for (const Reading& each : self.readings) all.emplace_back(each.name, self.reading(each.name));
        return all;
      });
  nb::class_<Architecture>(module, "Architecture")
      .def_ro("name", &Architecture::name)
      .def_prop_ro("vendor", [](const Architecture& self) { return to_string(self.vendor); })
      .def_ro("targets", &Architecture::targets)
      .def_ro("gpus", &Architecture::gpus)
      .def_ro("instructions", &Architecture::instructions)
      .def_ro("has_profile", &Architecture::has_profile);
  module.def("architectures", [] {
    Words names;
    for (const Architecture& each : architectures()) names.push_back(each.name);
    return names;
  });
  module.def("find_architecture", &find_architecture, lasting);
  module.def("multiprocessors_of", &multiprocessors_of);
  module.def(
      "find_instruction",
      [](std::string_view gpu, const std::string& name, MaybeFormat a, MaybeFormat b, MaybeFormat accumulator,
         bool sparse, MaybeFormat scale, std::optional<int> scale_block) {
        return &find_instruction(gpu, Query{name, a, b, accumulator, sparse, scale, scale_block});
      },
      lasting);
}

void bind_schedules(nb::module_& module) {
  bind_record<Schedule>(module, "Schedule")
      .def_static("help",
                  [] {
                    Words about;
                    for (const OptionSpec& spec : table_of<Schedule>().options) about.push_back(spec.help);
                    return about;
                  })
      .def("validate", [](const Schedule& self) { validate(self); })
      .def("fields", &fields<Schedule>)
      .def("changes_from",
           [](const Schedule& self, const Schedule& base) { return Changes(self, base).fields(); })
      .def("options", &to_options<Schedule>);
  bind_record<AttentionSchedule>(module, "AttentionSchedule").def("fields", &fields<AttentionSchedule>);
  bind_record<ConvolutionSchedule>(module, "ConvolutionSchedule").def("fields", &fields<ConvolutionSchedule>);
  nb::class_<Preset>(module, "Preset")
      .def_ro("name", &Preset::name)
      .def_ro("assumes", &Preset::assumes)
      .def_ro("schedule", &Preset::schedule);
  module.def("presets", [] { return std::vector(presets().begin(), presets().end()); });
  module.def("find_preset", &find_preset, nb::rv_policy::reference);

  bind_record<Execution>(module, "Execution").def_static("on_gpu", [](int device, std::uintptr_t stream) {
    return Execution{.backend = Backend::cuda,
                     .cuda = {device, reinterpret_cast<void*>(stream), true, /*wait=*/false}};
  });
  module.def("simd_targets", &simd_targets);
  module.def("cuda_devices", &cuda_devices, Unlocked());
  module.def("cuda_obstacle", &cuda_obstacle);
}

}  // namespace

Keywords read_keywords(nb::handle source) {
  Keywords all;
  for (const auto [name, value] : nb::cast<nb::dict>(source))
    all.push_back({nb::cast<std::string>(name), read_value(value)});
  return all;
}

nb::dict to_dict(const Keywords& fields) {
  nb::dict values;
  for (const Field& field : fields) values[field.name.c_str()] = to_object(field);
  return values;
}

void bind_core(nb::module_& module) {
  bind_formats(module);
  bind_conversions(module);
  bind_units(module);
  bind_catalog(module);
  bind_schedules(module);
}

}  // namespace tcnum::python
