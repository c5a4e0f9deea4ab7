#include "profile/contents.hpp"

namespace tcnum::detail {

const std::shared_ptr<const ProfileContents>& shipped_profile() {
  static const auto profile = std::make_shared<const ProfileContents>(ProfileText{
#include <h100-sxm.inc>
  });
  return profile;
}

}  // namespace tcnum::detail
