// Formats, units, the catalog, schedules and products.
#include "binding.hpp"
#include "tcnum/multiword.hpp"
#include "tcnum/options.hpp"
#include "tcnum/presets.hpp"
#include "tcnum/trace.hpp"
#include "tcnum/warnings.hpp"

namespace tcnum::python {
namespace {

using MaybeFormat = std::optional<Format>;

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
  module.def(
      "convert",
      [](const MatrixView& source, const Format& to, std::string_view rounding, std::string_view overflow,
         std::uint64_t seed) {
        return convert(source, to, {parse<Rounding>(rounding), parse<Overflow>(overflow), seed});
      },
      Unlocked());
}

nb::object value_of(const Field& field) {
  const nb::str text(field.value.c_str());
  switch (field.type) {
    case Field::Type::integer: return nb::int_(text);
    case Field::Type::real: return nb::float_(text);
    case Field::Type::boolean: return nb::bool_(field.value == "true");
    case Field::Type::none: return nb::none();
    default: return text;
  }
}

nb::dict fields_of(const auto& record) { return to_dict(fields(record)); }

void bind_units(nb::module_& module) {
  nb::class_<Unit>(module, "Unit")
      .def(
          "__init__",
          [](Unit* self, const Unit* base, const Settings& changes) {
            Unit unit = base != nullptr ? *base : Unit();
            for (const auto& [name, value] : changes) set_field(unit, name, value);
            validate(unit);
            new (self) Unit(unit);
          },
          nb::arg("base").none(), nb::arg("changes"))
      .def_ro("k", &Unit::k)
      .def_prop_ro("block_size", [](const Unit& self) { return self.model.block_size; })
      .def_prop_ro("is_sparse", &Unit::is_sparse)
      .def("_list_fields", &fields_of<Unit>);

  using Traits = std::tuple<MaybeFormat, MaybeFormat, Index, bool, MaybeFormat, Index>;
  module.def("choose_unit", [](const Settings& given, const Traits& traits) {
    Options options;
    for (const auto& [keyword, value] : given) set_option(options, keyword, value);
    const auto& [a, b, k, has_index, scale, scale_columns] = traits;
    return choose_unit(options, {a, b, k, has_index, scale, scale_columns}).unit;
  });
}

void bind_catalog(nb::module_& module) {
  module.def("architectures", [] {
    nb::list all;
    for (const Architecture& each : architectures())
      all.append(nb::make_tuple(each.name, to_string(each.vendor), each.targets, each.gpus));
    return all;
  });
  module.def("find_architecture", [](std::string_view gpu) { return find_architecture(gpu).name; });
  module.def("instructions", [](std::string_view gpu) {
    nb::list rows;
    for (const Instruction& row : find_architecture(gpu).instructions) rows.append(describe(row));
    return rows;
  });
  module.def("find_instruction", [](std::string_view gpu, const std::string& name, MaybeFormat a,
                                    MaybeFormat b, MaybeFormat accumulator, bool sparse, MaybeFormat scale,
                                    std::optional<int> scale_block) {
    return describe(find_instruction(gpu, Query{name, a, b, accumulator, sparse, scale, scale_block}));
  });
}

void bind_schedules(nb::module_& module) {
  nb::class_<Schedule>(module, "Schedule")
      .def("__init__",
           [](Schedule* self, const Settings& changes) {
             Schedule schedule;
             for (const auto& [keyword, value] : changes) set_field(schedule, keyword, value);
             validate(schedule);
             new (self) Schedule(schedule);
           })
      .def_static("parse", [](const Words& words) { return choose_schedule(parse_options(words)); })
      .def_static("preset", [](std::string_view name) { return find_preset(name).schedule; })
      .def_static("describe",
                  [] {
                    Words about;
                    for (const OptionSpec& spec : schedule_field_options()) about.emplace_back(spec.help);
                    return about;
                  })
      .def("fields", &fields_of<Schedule>)
      .def("options", [](const Schedule& self) { return to_options(self); });

  module.def("presets", [] {
    nb::list all;
    for (const Preset& each : presets())
      all.append(nb::make_tuple(each.name, each.assumes, to_options(each.schedule)));
    return all;
  });
}

void bind_products(nb::module_& module) {
  nb::class_<Execution>(module, "Execution")
      .def(nb::init<>())
      .def("__init__",
           [](Execution* self, std::string_view backend, int threads, const std::string& simd_target) {
             new (self) Execution{parse<Backend>(backend), threads, simd_target};
           })
      .def_static("on_gpu", [](int device, std::uintptr_t stream) {
        return Execution{.backend = Backend::cuda,
                         .cuda = {device, reinterpret_cast<void*>(stream), true, /*wait=*/false}};
      });
  module.def("find_warnings", [](const Unit& unit, const Operands& operands, const Schedule& schedule,
                                 const Execution& execution, const Schedule& base) {
    Settings found;
    for (const Warning& each : find_warnings(unit, operands, schedule, execution, base))
      found.emplace_back(each.field, to_string(each));
    return found;
  });
  module.def("apparent_formats", [](const Unit& unit, const Schedule& schedule) {
    const Model model = apparent_unit(unit, schedule).model;
    return std::tuple(to_string(model.a), to_string(model.b), to_string(model.accumulation.format));
  });
  module.def("scheme_facts", [](const std::string& name) {
    const SchemeFacts facts = facts_of(parse<MultiwordScheme>(name));
    return std::tuple(facts.format ? to_string(*facts.format) : "", std::string(facts.source),
                      facts.measured);
  });
  module.def("is_stochastic", &is_stochastic);
  module.def("simd_targets", &simd_targets);
  module.def("cuda_devices", &cuda_devices, Unlocked());

  module.def(
      "matmul_into",
      [](const MatrixView& d, const Unit& unit, const Operands& operands, const Schedule& schedule,
         const Execution& execution) {
        return to_string(matmul_into(writable(d), unit, operands, schedule, execution).backend);
      },
      Unlocked());

  module.def("trace", [](const Unit& unit, const Operands& operands, const Schedule& schedule,
                         const Position& at) {
    const Trace recorded = unlocked([&] { return trace(unit, operands, at, schedule); });
    nb::list events;
    for (const Event& event : recorded.events) {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      events.append(nb::make_tuple(to_string(event.step), event.k, to_string(event.before),
                                   to_string(event.after), event.exponent));
    }
    return nb::make_tuple(unlocked([&] { return to_string(recorded); }), events, to_string(recorded.format),
                          recorded.result, to_double(recorded.format, recorded.result));
  });
}

}  // namespace

nb::dict to_dict(const std::vector<Field>& fields) {
  nb::dict values;
  for (const Field& field : fields) values[field.name.c_str()] = value_of(field);
  return values;
}

nb::object describe(const Unit& unit, const Instruction* row) {
  return row != nullptr ? describe(*row) : nb::cast(unit);
}

nb::tuple describe(const Instruction& row) {
  std::vector<std::pair<std::string, Unit>> readings;
  for (const Reading& each : row.readings) readings.emplace_back(each.name, row.reading(each.name));
  return nb::make_tuple(Unit(row), row.architecture, row.name, row.m, row.n, to_string(row.evidence),
                        std::move(readings));
}

void bind_core(nb::module_& module) {
  bind_formats(module);
  bind_units(module);
  bind_catalog(module);
  bind_schedules(module);
  bind_products(module);
}

}  // namespace tcnum::python
