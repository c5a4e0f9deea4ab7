#include "stand_in/cudart/streams.hpp"

#include <chrono>
#include <cstdio>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

namespace tcnum::detail::cudart {

struct Stream {
  unsigned flags = 0;
  int priority = 0;
};

namespace {

struct Event {
  bool is_timed = true;
  std::optional<std::chrono::steady_clock::time_point> time = {};
};

/// Those that the program has made and not destroyed.
template <class T>
class Handles {
 public:
  T* make(const T& value) {
    const std::lock_guard lock(mutex_);
    auto made = std::make_unique<T>(value);
    T* const handle = made.get();
    live_[handle] = std::move(made);
    return handle;
  }

  T& at(T* handle) {
    const std::lock_guard lock(mutex_);
    require(live_.contains(handle), Status::invalid_handle);
    return *handle;
  }

  void destroy(T* handle) {
    const std::lock_guard lock(mutex_);
    require(live_.erase(handle) == 1, Status::invalid_handle);
  }

 private:
  std::mutex mutex_;
  std::map<T*, std::unique_ptr<T>> live_;
};

Handles<Stream>& streams() { return stand_in::immortal<Handles<Stream>>(); }
Handles<Event>& events() { return stand_in::immortal<Handles<Event>>(); }

/// The handles 0, 1 and 2 stand for the default streams.
Stream stream_at(Stream* handle) {
  return reinterpret_cast<std::uintptr_t>(handle) <= 2 ? Stream() : streams().at(handle);
}

struct HeldOutput {
  std::mutex mutex;
  std::string text;
};

[[gnu::destructor]] void print_held_output() {
  auto& held = stand_in::immortal<HeldOutput>();
  const std::lock_guard lock(held.mutex);
  if (held.text.empty()) return;
  std::fwrite(held.text.data(), 1, held.text.size(), stdout);
  std::fflush(stdout);
  held.text.clear();
}

constexpr int highest_priority = -5;

}  // namespace

void hold_output(std::string_view text) {
  auto& held = stand_in::immortal<HeldOutput>();
  const std::lock_guard lock(held.mutex);
  held.text += text;
}

Status serve_waiting(const std::function<void()>& body) {
  print_held_output();
  return serve_work(body);
}

TCNUM_ENTRY Status cudaDeviceSynchronize() {
  return serve_waiting([] {});
}

TCNUM_ENTRY Status cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least != nullptr) *least = 0;
  if (greatest != nullptr) *greatest = highest_priority;
  return Status::success;
}

TCNUM_ENTRY Status cudaStreamCreateWithPriority(Stream** place, unsigned flags, int priority) {
  return serve([&] { give(place, streams().make({flags, std::clamp(priority, highest_priority, 0)})); });
}
TCNUM_ENTRY Status cudaStreamCreateWithFlags(Stream** place, unsigned flags) {
  return cudaStreamCreateWithPriority(place, flags, 0);
}
TCNUM_ENTRY Status cudaStreamCreate(Stream** place) { return cudaStreamCreateWithPriority(place, 0, 0); }
TCNUM_ENTRY Status cudaStreamDestroy(Stream* stream) {
  return serve([&] { streams().destroy(stream); });
}
TCNUM_ENTRY Status cudaStreamGetPriority(Stream* stream, int* place) {
  return serve([&] { give(place, stream_at(stream).priority); });
}
TCNUM_ENTRY Status cudaStreamGetFlags(Stream* stream, unsigned* place) {
  return serve([&] { give(place, stream_at(stream).flags); });
}
TCNUM_ENTRY Status cudaStreamSynchronize(Stream* stream) {
  return serve_waiting([&] { stream_at(stream); });
}
TCNUM_ENTRY Status cudaStreamWaitEvent(Stream* stream, Event* event, unsigned /*flags*/) {
  return serve_work([&] {
    stream_at(stream);
    events().at(event);
  });
}

TCNUM_ENTRY Status cudaLaunchHostFunc(Stream* stream, void (*function)(void*), void* data) {
  const Status status = cudaStreamSynchronize(stream);
  if (status == Status::success) function(data);
  return status;
}
TCNUM_ENTRY Status cudaStreamAddCallback(Stream* stream, void (*function)(Stream*, Status, void*), void* data,
                                         unsigned /*flags*/) {
  function(stream, cudaStreamSynchronize(stream), data);
  return Status::success;
}

// No stream ever captures a graph.
TCNUM_ENTRY Status cudaStreamIsCapturing(Stream* /*stream*/, int* place) {
  return serve([&] { give(place, 0); });
}
TCNUM_ENTRY Status cudaThreadExchangeStreamCaptureMode(int* mode) {
  thread_local int own = 0;
  return serve([&] {
    require(mode != nullptr);
    std::swap(own, *mode);
  });
}

TCNUM_ENTRY Status cudaEventCreateWithFlags(Event** place, unsigned flags) {
  constexpr unsigned disable_timing = 2;
  return serve([&] { give(place, events().make({.is_timed = (flags & disable_timing) == 0})); });
}
TCNUM_ENTRY Status cudaEventCreate(Event** place) { return cudaEventCreateWithFlags(place, 0); }
TCNUM_ENTRY Status cudaEventDestroy(Event* event) {
  return serve([&] { events().destroy(event); });
}
TCNUM_ENTRY Status cudaEventRecord(Event* event, Stream* stream) {
  return serve_work([&] {
    stream_at(stream);
    events().at(event).time = std::chrono::steady_clock::now();
  });
}
TCNUM_ENTRY Status cudaEventSynchronize(Event* event) {
  return serve_waiting([&] { events().at(event); });
}
TCNUM_ENTRY Status cudaEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  return serve([&] {
    const Event& first = events().at(start);
    const Event& last = events().at(end);
    if (!(first.is_timed && last.is_timed && first.time && last.time)) throw Refusal(Status::invalid_handle);
    give(milliseconds, std::chrono::duration<float, std::milli>(*last.time - *first.time).count());
  });
}

}  // namespace tcnum::detail::cudart
