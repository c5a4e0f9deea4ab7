#include "profile/contents.hpp"

namespace tcnum::detail {

const std::shared_ptr<const Profile::Contents>& shipped_profile() {
  static const auto profile = std::make_shared<const Profile::Contents>(ProfileText{
#include <h100-sxm.inc>
  });
  return profile;
}

}  // namespace tcnum::detail
