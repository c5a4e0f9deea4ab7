// Units as JSON. Part of tcnum::io; docs/guides/models.md has the fields.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "tcnum/catalog.hpp"
#include "tcnum/error.hpp"

namespace TCNUM_EXPORT tcnum {

/// Every field of fields(), nested by its path, with the file format's version. Indented, with no final
/// newline, as is every to_json.
std::string to_json(const Unit& unit);

/// The same, with the row's name, shape and evidence under "about". It loads as a unit.
std::string to_json(const Instruction& instruction);

/// Reads to_json()'s output, or a part of it: fields left out keep their defaults, or those of the catalog
/// row that "base" names. Throws an Error that names an unknown, repeated or invalid field.
Unit unit_from_json(std::string_view text);

Unit read_model_file(const std::filesystem::path& path);
void write_model_file(const std::filesystem::path& path, const Unit& unit);

}  // namespace tcnum
