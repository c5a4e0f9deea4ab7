#include <algorithm>
#include <mutex>

#include "ptx/decode/decoder.hpp"
#include "ptx/fuse/fuse.hpp"
#include "ptx/launch.hpp"
#include "ptx/machine/scheduler.hpp"
#include "support/float_environment.hpp"

namespace tcnum::ptx {
namespace detail {
namespace {

/// PTX for sm_90 runs on any later GPU, that for sm_100f within its family, and that for sm_90a on no other.
Card card_for(const std::string& written, const std::string& gpu) {
  const std::size_t end = std::min(written.find_first_not_of("0123456789", 3), written.size());
  const auto needed = written.starts_with("sm_")
                          ? tcnum::detail::parse_integer<int>(written.substr(3, end - 3))
                          : std::nullopt;
  if (!needed) fail("the PTX has the target ", quoted(written), ", which is none such as sm_90");
  Card card = find_card(gpu.empty() ? concat("sm_", std::max(*needed, 75)) : gpu);
  const bool is_in_family = !written.ends_with('f') || card.capability / 10 == *needed / 10;
  if (card.capability < *needed || !is_in_family || (written.ends_with('a') && card.capability != *needed))
    fail("the PTX is for ", written, ", which does not run on sm_", card.capability,
         "; compile it for that GPU");
  return card;
}

}  // namespace
}  // namespace detail

struct Module::Contents {
  Contents(std::string_view text, const Target& given)
      : target(given),
        syntax(detail::parse(text)),
        card(detail::card_for(syntax.target, target.gpu)),
        variables(syntax) {
    for (const Unit& unit : target.units) validate(unit);
    for (const detail::Function& function : syntax.functions) {
      if (function.is_kernel && function.body) kernels.push_back(&function);
    }
  }

  const detail::Function& find(std::string_view name) const {
    std::vector<const detail::Function*> found;
    std::vector<std::string> names;
    for (const detail::Function* kernel : kernels) {
      if (kernel->name == name) return *kernel;
      // A mangled name has each identifier after its length.
      if (kernel->name.starts_with("_Z") &&
          kernel->name.find(detail::concat(name.size(), name)) != std::string::npos)
        found.push_back(kernel);
    }
    if (found.size() == 1) return *found[0];
    for (const detail::Function* kernel : found.empty() ? kernels : found) names.push_back(kernel->name);
    names.resize(std::min<std::size_t>(names.size(), 20));
    detail::fail(found.empty() ? "the PTX has no kernel " : "the PTX has several kernels ",
                 detail::quoted(name), names.empty() ? "" : "; it has ", tcnum::detail::join(names));
  }

  const detail::Program& program_of(const detail::Function& kernel) {
    const std::lock_guard lock(mutex);
    if (const auto found = programs.find(&kernel); found != programs.end()) return found->second;
    const tcnum::detail::FloatEnvironment environment;
    detail::Code code = detail::link(syntax, kernel, variables);
    detail::choose_as_ptxas(code, card, target.fuses, syntax.version);
    code.signature.most_threads = detail::most_threads_of(kernel);
    return programs.emplace(&kernel, detail::Decoder(syntax, code, card, target).run()).first->second;
  }

  const Target target;
  const detail::Syntax syntax;
  const Card card;
  const detail::Variables variables;
  std::vector<const detail::Function*> kernels;
  std::mutex mutex;
  std::map<const detail::Function*, detail::Program> programs;
};

Module::Module(std::string_view text, const Target& target)
    : contents_(std::make_shared<Contents>(text, target)) {}

const Card& Module::card() const { return contents_->card; }

std::vector<std::string> Module::kernels() const {
  std::vector<std::string> names;
  for (const detail::Function* kernel : contents_->kernels) names.push_back(kernel->name);
  return names;
}

const Signature& Module::signature(std::string_view kernel) const {
  return contents_->program_of(contents_->find(kernel)).signature;
}

LaunchReport Module::launch(std::string_view name, const Launch& launch,
                            const std::vector<Argument>& arguments) const {
  const detail::Function& kernel = contents_->find(name);
  const detail::Grid grid = detail::grid_of(contents_->program_of(kernel), kernel, card(), launch, arguments);
  std::vector<Allocation> memory = contents_->variables.allocations();
  for (std::size_t n = 0; n < arguments.size(); ++n) {
    for (const Allocation& each : arguments[n].memory)
      memory.push_back({each.data, each.bytes, each.is_writable,
                        each.name.empty() ? detail::concat("the argument ", n) : each.name});
  }
  memory.insert(memory.end(), launch.memory.begin(), launch.memory.end());
  detail::AddressSpace space(std::move(memory));
  LaunchReport report = detail::run_grid(grid, space, launch.execution);
  if (card().capability != 90)
    report.remarks.push_back({.text = detail::concat("outside its matrix units, sm_", card().capability,
                                                     " is taken to compute as Hopper does")});
  return report;
}

std::vector<std::string> Module::variables() const {
  std::vector<std::string> names;
  for (const Allocation& each : contents_->variables.allocations()) names.push_back(each.name);
  std::ranges::sort(names);
  return names;
}

std::span<std::byte> Module::variable(std::string_view name) const {
  const detail::Declaration* const found = contents_->variables.find(name);
  if (found == nullptr || found->is_extern ||
      (found->space != detail::Space::global && found->space != detail::Space::constant))
    detail::fail("the PTX has no variable ", detail::quoted(name), " in .global or .const");
  return contents_->variables.memory_of(*found);
}

std::string to_string(const Location& location) {
  const std::string in_ptx = detail::concat("line ", location.ptx_line, " of the PTX");
  return location.file.empty() ? in_ptx
                               : detail::concat(location.file, ":", location.line, " (", in_ptx, ")");
}

std::string to_string(const Remark& remark) {
  return remark.instruction.empty()
             ? remark.text
             : detail::concat(remark.instruction, " at ", remark.location, ": ", remark.text);
}

EnumNames enum_names(Remark::Kind /*unused*/) {
  static constexpr std::string_view names[] = {"assumed", "may-differ"};
  return {"kind of remark", names};
}

EnumNames enum_names(KernelError::Kind /*unused*/) {
  static constexpr std::string_view names[] = {"address", "alignment", "race",  "deadlock",
                                               "trap",    "assertion", "misuse"};
  return {"kind of fault", names};
}

}  // namespace tcnum::ptx
