#include "tcnum/profile_file.hpp"

#include <deque>

#include "io/input.hpp"
#include "io/json_reader.hpp"
#include "io/plain_text.hpp"
#include "io/version.hpp"
#include "profile/contents.hpp"

namespace tcnum {
namespace detail {
namespace {

class ProfileDocument {
 public:
  void take(const JsonLeaf& leaf) {
    if (leaf.path.empty() || leaf.path[0] == JsonLeaf::element) fail("a profile is one JSON object");
    const std::string& key = leaf.path[0];
    const bool is_string = leaf.type == JsonLeaf::Type::string;
    const bool is_alone = leaf.path.size() == 1;
    if (key == version_key && is_alone) {
      check_version(leaf.text);
      text_.tcnum_version = file_version;
    } else if (key == "multiprocessors" && is_alone) {
      in_context(key, [&] { read(leaf.text, text_.multiprocessors); });
    } else if (const auto value = values_.find(key); value != values_.end()) {
      if (!is_string || !is_alone) return complain(key + " must be a string");
      *value->second = strings_.emplace_back(leaf.text);
    } else if (const auto list = lists_.find(key); list != lists_.end()) {
      if (leaf.type == JsonLeaf::Type::empty_array && is_alone) return;
      if (!is_string || leaf.path.size() != 2 || leaf.path[1] != JsonLeaf::element)
        return complain(key + " must be a list of strings");
      list->second->push_back(strings_.emplace_back(leaf.text));
    } else {
      complain(concat("a profile has no entry ", detail::quoted(join(leaf.path, "."))));
    }
  }

  const ProfileText& text() const {
    if (!complaint_.empty()) fail(complaint_);
    if (text_.tcnum_version == 0 || text_.gpu.empty() || text_.card.empty() || text_.library.empty())
      fail("a profile needs ", version_key, ", gpu, card and library; tcnum.torch.record writes one");
    return text_;
  }

 private:
  /// Not at once, since a version further on may explain it.
  void complain(const std::string& complaint) {
    if (complaint_.empty()) complaint_ = complaint;
  }

  ProfileText text_;
  std::deque<std::string> strings_;
  std::string complaint_;
  std::map<std::string, std::string_view*> values_{
      {"gpu", &text_.gpu}, {"card", &text_.card}, {"library", &text_.library}, {"habits", &text_.habits}};
  std::map<std::string, std::vector<std::string_view>*> lists_{{"orders", &text_.orders},
                                                               {"recorded", &text_.recorded},
                                                               {"inferred", &text_.inferred},
                                                               {"attention", &text_.attention},
                                                               {"convolutions", &text_.convolutions}};
};

}  // namespace
}  // namespace detail

Profile profile_from_json(std::string_view text) {
  if (text.size() > detail::max_profile_file)
    detail::fail("it has ", text.size(), " bytes, and the limit for a profile is ", detail::max_profile_file);
  detail::ProfileDocument document;
  detail::read_json(detail::plain_text(text), [&](const detail::JsonLeaf& leaf) { document.take(leaf); });
  return Profile(std::make_shared<const Profile::Contents>(document.text()));
}

Profile read_profile_file(const std::filesystem::path& path) {
  return detail::in_context(detail::quoted_path(path.native()), [&] {
    return profile_from_json(detail::Input::from_file(path, detail::max_profile_file)
                                 .read_all(detail::max_profile_file, "a profile"));
  });
}

Profile choose_profile(std::string_view name_or_path, std::string_view gpu) {
  if (name_or_path.empty()) return Profile(gpu);
  // "h100.json" also names a GPU, but must not do so because its file is missing.
  const bool is_path = name_or_path.find_first_of("./") != std::string_view::npos ||
                       std::filesystem::is_regular_file(name_or_path);
  Profile profile = is_path ? read_profile_file(name_or_path) : Profile(name_or_path);
  const std::string& own = profile.provenance().gpu;
  if (!gpu.empty() && &find_architecture(gpu) != &find_architecture(own)) {
    detail::fail(detail::OptionName{"--gpu"}, " is ", detail::quoted(gpu), ", but the profile is of ",
                 detail::quoted(own), "; leave it out");
  }
  return profile;
}

}  // namespace tcnum
