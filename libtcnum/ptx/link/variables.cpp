#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

#include "ptx/link/code.hpp"
#include "ptx/syntax/limits.hpp"
#include "ptx/syntax/tokens.hpp"

namespace tcnum::ptx::detail {

std::optional<std::uint64_t> bits_of(const Term& number, Type type) {
  const Format* const format = type == Type::f64 || type == Type::b64 ? &f64
                               : bytes_of(type) == 4                  ? &f32
                                                                      : nullptr;
  if (number.kind == Term::Kind::integer) {
    if (type == Type::f32 || type == Type::f64)
      return convert(Format::integer(64, true), number.value, *format);
    return type == Type::pred ? std::uint64_t{number.value != 0} : number.value;
  }
  if (format == nullptr || (number.kind != Term::Kind::float32 && number.kind != Term::Kind::float64))
    return std::nullopt;
  const Format& written = number.kind == Term::Kind::float32 ? f32 : f64;
  return written == *format ? number.value : convert(written, number.value, *format);
}

Location location_of(const Syntax& syntax, const SourceLine& where) {
  const auto file = syntax.files.find(where.file);
  return file == syntax.files.end() ? Location{where.ptx} : Location{where.ptx, file->second, where.line};
}

Variables::Variables(const Syntax& syntax) {
  for (const Declaration& variable : syntax.variables) {
    names_[variable.name] = &variable;
    add(variable);
  }
  for (const Function& function : syntax.functions) {
    if (function.body) add_all(*function.body);
  }
  for (const auto& [variable, memory] : memory_) set_values(*variable, syntax);
}

void Variables::add(const Declaration& variable) {
  if ((variable.space != Space::global && variable.space != Space::constant) || variable.is_extern) return;
  // A gap before each keeps an access past one's end from landing in another.
  const std::uint64_t alignment = std::max<std::uint64_t>(variable.alignment, 256);
  bytes_ += variable.bytes() + alignment;
  if (bytes_ > most_variable_bytes)
    fail_at(variable.line, "the variables take more than ", most_variable_bytes, " bytes");
  std::vector<std::byte>& storage = storage_.emplace_back(variable.bytes() + alignment);
  void* start = storage.data();
  std::size_t room = storage.size();
  memory_[&variable] = {static_cast<std::byte*>(std::align(alignment, variable.bytes(), start, room)),
                        variable.bytes()};
}

void Variables::add_all(const Scope& scope) {
  for (const auto& item : scope.items) {
    if (const auto* variable = std::get_if<Declaration>(&item)) add(*variable);
    if (const auto* inner = std::get_if<Scope>(&item)) add_all(*inner);
  }
}

void Variables::set_values(const Declaration& variable, const Syntax& syntax) {
  std::byte* to = memory_of(variable).data();
  for (const Term& value : variable.values) {
    std::optional<std::uint64_t> bits = bits_of(value, variable.type);
    if (value.kind == Term::Kind::name) {
      // A function has no address, as none is called through one.
      const auto named = memory_.find(find(value.name));
      if (named == memory_.end() && std::ranges::count(syntax.functions, value.name, &Function::name) == 0)
        fail_at(variable.line, variable.name, " holds the address of ", quoted(value.name),
                ", which the module does not define in .global or .const");
      bits = named == memory_.end() ? 0 : std::bit_cast<std::uintptr_t>(named->second.data()) + value.value;
    }
    if (!bits) fail_at(variable.line, variable.name, " has a value that is no .", variable.type);
    std::memcpy(to, &*bits, std::min(bytes_of(variable.type), 8));
    to += bytes_of(variable.type);
  }
}

const Declaration* Variables::find(std::string_view name) const {
  const auto found = names_.find(name);
  return found == names_.end() ? nullptr : found->second;
}

std::vector<Allocation> Variables::allocations() const {
  std::vector<Allocation> all;
  for (const auto& [variable, memory] : memory_)
    all.push_back({memory.data(), memory.size(), variable->space == Space::global, variable->name});
  return all;
}

}  // namespace tcnum::ptx::detail
