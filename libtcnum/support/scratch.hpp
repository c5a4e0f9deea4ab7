#pragma once

#include <cstdint>
#include <memory_resource>

namespace tcnum::detail {

using Memory = std::pmr::memory_resource;

/// An uninitialised array that starts on a cache line, so that no vector load straddles two.
template <class T>
class Scratch {
 public:
  explicit Scratch(Memory* memory = std::pmr::new_delete_resource()) : memory_(memory) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { release(); }

  /// Growing loses the contents.
  void reserve(std::int64_t count) {
    const std::size_t bytes = static_cast<std::size_t>(count) * sizeof(T);
    if (bytes <= bytes_) return;
    T* const larger = static_cast<T*>(memory_->allocate(bytes, alignment));
    release();
    data_ = larger;
    bytes_ = bytes;
  }

  T* data() const { return data_; }

 private:
  static constexpr std::size_t alignment = 64;

  void release() {
    if (data_ != nullptr) memory_->deallocate(data_, bytes_, alignment);
  }

  Memory* memory_;
  T* data_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace tcnum::detail
