// A record's fields as a table, from which they are read, printed and offered as options.
#pragma once

#include <algorithm>
#include <functional>

#include "support/text.hpp"
#include "tcnum/field.hpp"
#include "tcnum/format.hpp"

namespace tcnum::detail {

/// A field's value from text. Throws an Error that quotes what it cannot read.
template <class T>
void read(std::string_view text, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    static constexpr std::string_view names[] = {"false", "true"};
    value = EnumNames{"truth value", names}.find(text) == 1;
  } else if constexpr (std::is_integral_v<T>) {
    const auto number = parse_integer<T>(text);
    if (!number)
      fail(quoted(text), " is not ", std::is_signed_v<T> ? "a " : "an unsigned ", 8 * sizeof(T),
           "-bit integer");
    value = *number;
  } else if constexpr (std::is_same_v<T, double>) {
    const auto number = parse_real(text);
    if (!number) fail(quoted(text), " is not a number");
    value = *number;
  } else if constexpr (std::is_same_v<T, Format>) {
    value = parse_format(text);
  } else if constexpr (NamedEnum<T>) {
    value = parse<T>(text);
  } else {
    value = T(text);
  }
}

template <class T>
void read(std::string_view text, std::optional<T>& value) {
  if (const std::string word = folded(text); word == "none" || word == "null") return value.reset();
  T fresh{};
  read(text, fresh);
  value = fresh;
}

/// The inverse of read().
template <class T>
Field show(const std::string& name, const T& value) {
  if constexpr (requires { value.has_value(); }) {
    return value ? show(name, *value) : Field{name, "none", Field::Type::none};
  } else if constexpr (std::is_same_v<T, bool>) {
    return {name, value ? "true" : "false", Field::Type::boolean};
  } else {
    return {name, text_of(value),
            std::is_integral_v<T>         ? Field::Type::integer
            : std::is_floating_point_v<T> ? Field::Type::real
                                          : Field::Type::text};
  }
}

template <class Record>
struct FieldRow {
  using Set = std::function<void(Record&, std::string_view)>;

  /// For a field that is only ever set.
  FieldRow(std::string_view option, std::string_view placeholder, std::string about, Set setter)
      : help(std::move(about)), name(option), value_name(placeholder), set(std::move(setter)) {}

  /// The help of an enumeration goes on to list its values.
  template <class T>
  FieldRow(std::string_view option, std::string_view placeholder, std::string about, T Record::*member)
      : FieldRow(option, placeholder, std::move(about),
                 [member](Record& record, std::string_view text) { read(text, record.*member); }) {
    get = [=](const Record& record) { return show(keyword_of(option), record.*member); };
    if constexpr (NamedEnum<T>) help += ": " + join(enum_names(T{}).names);
  }

  std::string help;
  std::string_view name;
  std::string_view value_name;
  Set set;
  std::function<Field(const Record&)> get;
};

template <class Record>
using FieldTable = std::vector<FieldRow<Record>>;

template <class Record>
std::vector<OptionSpec> options_of(const FieldTable<Record>& table) {
  std::vector<OptionSpec> specs;
  for (const FieldRow<Record>& row : table) specs.push_back({row.name, row.value_name, row.help});
  return specs;
}

/// Options and their values, from a line such as "--lanes 4 --split-k-interleaved". A flag's value is "true".
using Settings = std::vector<std::pair<std::string, std::string>>;
Settings split_options(std::string_view line);

/// Throws unless the line can stand in a message as it is.
void check_printable(std::string_view line);

/// The options that give a record: none for the default.
template <class Record>
std::vector<std::string> words_of(const FieldTable<Record>& table, const Record& record) {
  std::vector<std::string> words;
  for (const FieldRow<Record>& row : table) {
    const Field field = row.get(record);
    if (field == row.get({})) continue;
    words.emplace_back(row.name);
    if (field.type != Field::Type::boolean) words.push_back(field.value);
  }
  return words;
}

/// Sets a field by its option's name or its keyword, in any case and spacing. `noun` names the record.
template <class Record>
void set_by_table(const FieldTable<Record>& table, const char* noun, Record& record, std::string_view name,
                  std::string_view value) {
  // The exact name is much quicker to find, and profiles set thousands.
  auto row = std::ranges::find(table, name, &FieldRow<Record>::name);
  if (row == table.end()) {
    row = std::ranges::find_if(table, [&](const FieldRow<Record>& each) {
      return folded(keyword_of(each.name)) == folded(keyword_of(name)) || folded(each.name) == folded(name);
    });
  }
  if (row == table.end()) {
    std::vector<std::string_view> others;
    for (const FieldRow<Record>& each : table) others.push_back(each.name.substr(2));
    fail(noun, " has no field ", quoted(name), "; it has ", join(others));
  }
  try {
    row->set(record, value);
  } catch (const Error& error) {
    fail(OptionName{name}, ": ", error.what());
  }
}

}  // namespace tcnum::detail
