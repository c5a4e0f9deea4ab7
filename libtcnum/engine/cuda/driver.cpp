#include "engine/cuda/driver.hpp"

#include <dlfcn.h>

#include <fstream>
#include <map>
#include <mutex>
#include <set>

#include "support/text.hpp"

namespace tcnum::detail::cuda {
namespace {

// The numbers of cuda.h, which are part of the driver's stable binary interface.
enum Status : int { success = 0, out_of_memory = 2, stub_library = 34, no_device = 100 };
constexpr int capability_major = 75;
constexpr int capability_minor = 76;
constexpr int fp32_to_fp64_ratio = 87;
constexpr int has_memory_pools = 115;
constexpr int pool_release_threshold = 4;
constexpr int function_max_threads = 0;
constexpr int function_max_dynamic_shared = 8;
constexpr int jit_error_log = 5;
constexpr int jit_error_log_size = 6;
constexpr int pointer_device_address = 3;
constexpr unsigned default_shared_limit = 48 * 1024;

/// CUmemPoolProps, for ordinary memory on one GPU.
struct PoolProperties {
  int allocation_type = 1;
  int handle_types = 0;
  int location_type = 1;
  int device = 0;
  std::array<std::uint64_t, 9> unused = {};
};

/// Throws for any status but success.
void check_status(Status status, const char* function);

void* open_driver() {
  void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    fail(
        "no NVIDIA driver was found (libcuda.so.1 cannot be loaded); this needs an NVIDIA GPU and its "
        "driver");
  if (dlsym(library, "tcnum_emulate_count") != nullptr)
    fail("this needs a real GPU, and `tcnum emulate` has put its own in that place");
  return library;
}

/// One function of the driver. Calling it checks its status.
template <class... Parameters>
struct EntryPoint {
  EntryPoint(void* library, const char* symbol)
      : unchecked(reinterpret_cast<Status (*)(Parameters...)>(dlsym(library, symbol))), name(symbol) {
    if (unchecked == nullptr) fail("the NVIDIA driver is too old: it lacks ", symbol);
  }

  void operator()(Parameters... arguments) const { check_status(unchecked(arguments...), name); }

  Status (*unchecked)(Parameters...);
  const char* name;
};

// Handles and 64-bit device addresses all travel as void*.
struct Driver {
  void* library = open_driver();
  EntryPoint<unsigned> initialise{library, "cuInit"};
  EntryPoint<Status, const char**> describe{library, "cuGetErrorString"};
  EntryPoint<int*> version{library, "cuDriverGetVersion"};
  EntryPoint<int*> device_count{library, "cuDeviceGetCount"};
  EntryPoint<int*, int> device{library, "cuDeviceGet"};
  EntryPoint<char*, int, int> device_name{library, "cuDeviceGetName"};
  EntryPoint<int*, int, int> device_attribute{library, "cuDeviceGetAttribute"};
  EntryPoint<void**, int> retain_context{library, "cuDevicePrimaryCtxRetain"};
  EntryPoint<int> release_context{library, "cuDevicePrimaryCtxRelease_v2"};
  EntryPoint<void*, unsigned long long*> context_id{library, "cuCtxGetId"};
  EntryPoint<void*> push_context{library, "cuCtxPushCurrent_v2"};
  EntryPoint<void**> pop_context{library, "cuCtxPopCurrent_v2"};
  EntryPoint<Stream> synchronize{library, "cuStreamSynchronize"};
  EntryPoint<std::size_t*, std::size_t*> memory_info{library, "cuMemGetInfo_v2"};
  EntryPoint<void*, int, const void*> pointer_attribute{library, "cuPointerGetAttribute"};
  EntryPoint<void**, std::size_t> allocate{library, "cuMemAlloc_v2"};
  EntryPoint<void*> release{library, "cuMemFree_v2"};
  EntryPoint<void**, const PoolProperties*> create_pool{library, "cuMemPoolCreate"};
  EntryPoint<void*, int, const std::uint64_t*> set_pool_attribute{library, "cuMemPoolSetAttribute"};
  EntryPoint<void**, std::size_t, void*, Stream> allocate_in_order{library, "cuMemAllocFromPoolAsync"};
  EntryPoint<void*, Stream> release_in_order{library, "cuMemFreeAsync"};
  EntryPoint<void*, const void*, std::size_t, Stream> copy{library, "cuMemcpyAsync"};
  EntryPoint<void*, unsigned char, std::size_t, Stream> fill{library, "cuMemsetD8Async"};
  EntryPoint<void**, const void*, unsigned, const int*, void**> load_module{library, "cuModuleLoadDataEx"};
  EntryPoint<void*> unload_module{library, "cuModuleUnload"};
  EntryPoint<void**, void*, const char*> function{library, "cuModuleGetFunction"};
  EntryPoint<int*, int, void*> function_attribute{library, "cuFuncGetAttribute"};
  EntryPoint<void*, int, int> set_function_attribute{library, "cuFuncSetAttribute"};
  EntryPoint<void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream,
             const void* const*, void**>
      launch{library, "cuLaunchKernel"};
  EntryPoint<void**, unsigned> create_event{library, "cuEventCreate"};
  EntryPoint<void*> destroy_event{library, "cuEventDestroy_v2"};
  EntryPoint<void*, Stream> record_event{library, "cuEventRecord"};
  EntryPoint<void*> wait_for_event{library, "cuEventSynchronize"};
  EntryPoint<float*, void*, void*> milliseconds_between{library, "cuEventElapsedTime"};
};

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

std::string describe_status(Status status, const char* function) {
  const char* text = nullptr;
  if (driver().describe.unchecked(status, &text) != success || text == nullptr) text = "unknown error";
  return std::string(function) + " failed with CUDA error " + std::to_string(status) + ": " + text;
}

void check_status(Status status, const char* function) {
  if (status == success) return;
  if (status == out_of_memory) fail("the GPU is out of memory: ", describe_status(status, function));
  fail(describe_status(status, function));
}

/// At least 1.
int count_devices() {
  const Status status = driver().initialise.unchecked(0);
  if (status == stub_library) fail("no NVIDIA driver was found (libcuda.so.1 is the toolkit's stub)");
  int count = 0;
  if (status != no_device) {
    check_status(status, driver().initialise.name);
    driver().device_count(&count);
  }
  if (count == 0) fail("the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
  return count;
}

std::string name_of_device(int ordinal) {
  int device = 0;
  driver().device(&device, ordinal);
  std::array<char, 256> text{};
  driver().device_name(text.data(), text.size() - 1, device);
  return text.data();
}

std::string in_mebibytes(std::size_t bytes) { return std::to_string((bytes + (1 << 20) - 1) >> 20) + " MiB"; }

void check_allocation(Status status, const char* function, const Device& device, std::size_t bytes) {
  if (status == out_of_memory)
    fail("the GPU is out of memory: ", in_mebibytes(bytes), " more are needed, and the ", device.name(),
         " has ", in_mebibytes(device.free_memory()), " free");
  check_status(status, function);
}

}  // namespace

std::optional<std::string> why_unavailable() {
  try {
    count_devices();
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

std::vector<std::string> device_names() {
  std::vector<std::string> names(why_unavailable() ? 0 : count_devices());
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = name_of_device(static_cast<int>(i));
  return names;
}

Device::Device(int ordinal) : ordinal_(ordinal) {
  const int count = count_devices();
  if (ordinal < 0 || ordinal >= count)
    fail("there is no GPU ", ordinal, "; this machine's are numbered 0 to ", count - 1);
  driver().device(&handle_, ordinal);
  void* context = nullptr;
  driver().retain_context(&context, handle_);
  driver().push_context(context);
  driver().context_id(context, &context_id_);
  // One reference to each context is never released: making one takes a good part of a second.
  static std::mutex mutex;
  static std::set<unsigned long long> kept;
  const std::scoped_lock lock(mutex);
  if (!kept.insert(context_id_).second) driver().release_context(handle_);
}

// Releasing fails only in a context that is already broken, and the call that broke it has thrown.
Device::~Device() {
  void* context = nullptr;
  driver().pop_context.unchecked(&context);
}

int Device::attribute(int which) const {
  int value = 0;
  driver().device_attribute(&value, which, handle_);
  return value;
}

std::string Device::name() const { return name_of_device(ordinal_); }

int Device::compute_capability() const {
  return 10 * attribute(capability_major) + attribute(capability_minor);
}

std::string Device::cuda_version() const {
  int version = 0;
  driver().version(&version);
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

std::string Device::driver_version() const {
  std::ifstream file("/proc/driver/nvidia/version");
  for (std::string word; file >> word;) {
    if (word.find('.') != std::string::npos && word.find_first_not_of("0123456789.") == std::string::npos)
      return word;
  }
  return {};
}

std::size_t Device::free_memory() const {
  std::size_t free = 0;
  std::size_t total = 0;
  driver().memory_info(&free, &total);
  return free;
}

bool Device::has_fast_fp64() const { return attribute(fp32_to_fp64_ratio) <= 4; }

void* Device::pool() const {
  static std::mutex mutex;
  static std::map<unsigned long long, void*> pools;
  const std::scoped_lock lock(mutex);
  void*& pool = pools[context_id_];
  if (pool == nullptr && attribute(has_memory_pools) != 0) {
    const PoolProperties properties{.device = ordinal_};
    driver().create_pool(&pool, &properties);
    // Taking memory from the system again would cost as much as a large product does.
    const std::uint64_t kept_between_calls = 640 << 20;
    driver().set_pool_attribute(pool, pool_release_threshold, &kept_between_calls);
  }
  return pool;
}

bool Device::can_address(const void* address) const {
  void* seen_as = nullptr;
  return driver().pointer_attribute.unchecked(static_cast<void*>(&seen_as), pointer_device_address,
                                              address) == success &&
         seen_as == address;
}

void Device::synchronize(Stream stream) const { driver().synchronize(stream); }

Buffer::Buffer(const Device& device, std::size_t bytes) : size_(bytes) {
  if (bytes == 0) return;
  void* memory = nullptr;
  check_allocation(driver().allocate.unchecked(&memory, bytes), driver().allocate.name, device, bytes);
  memory_.reset(memory, driver().release.unchecked);
}

Buffer::Buffer(const Device& device, std::size_t bytes, Stream stream) : size_(bytes) {
  void* const pool = device.pool();
  if (pool == nullptr || bytes == 0) {
    *this = Buffer(device, bytes);
    return;
  }
  void* memory = nullptr;
  check_allocation(driver().allocate_in_order.unchecked(&memory, bytes, pool, stream),
                   driver().allocate_in_order.name, device, bytes);
  memory_.reset(memory, [stream](void* own) { driver().release_in_order.unchecked(own, stream); });
}

void Buffer::upload(const void* from, std::size_t bytes, Stream stream) {
  if (bytes > size_) fail("a copy is longer than the device buffer that it fills");
  copy(data(), from, bytes, stream);
}

void Buffer::download(void* to, std::size_t bytes, Stream stream) const {
  if (bytes > size_) fail("a copy is longer than the device buffer that it reads");
  copy(to, data(), bytes, stream);
}

void Buffer::clear(Stream stream) { cuda::clear(data(), size_, stream); }

void clear(void* memory, std::size_t bytes, Stream stream) {
  if (bytes != 0) driver().fill(memory, 0, bytes, stream);
}

void start_copy(void* to, const void* from, std::size_t bytes, Stream stream) {
  if (bytes != 0) driver().copy(to, from, bytes, stream);
}

void copy(void* to, const void* from, std::size_t bytes, Stream stream) {
  start_copy(to, from, bytes, stream);
  driver().synchronize(stream);
}

void Kernel::start(const Launch& how, const void* const* arguments) const {
  if (how.shared_bytes > default_shared_limit) {
    driver().set_function_attribute(handle_, function_max_dynamic_shared, static_cast<int>(how.shared_bytes));
  }
  driver().launch(handle_, how.grid[0], how.grid[1], how.grid[2], how.block[0], how.block[1], how.block[2],
                  how.shared_bytes, how.stream, arguments, nullptr);
}

int Kernel::max_threads() const {
  int value = 0;
  driver().function_attribute(&value, function_max_threads, handle_);
  return value;
}

Module::Module(const Device& device, const void* image) {
  std::array<char, 4096> log{};
  const std::array options{jit_error_log, jit_error_log_size};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes the size in place of a pointer.
  std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
  void* handle = nullptr;
  const Status status =
      driver().load_module.unchecked(&handle, image, options.size(), options.data(), values.data());
  if (status != success)
    fail("the ", device.name(), " (sm_", device.compute_capability(), ", CUDA ", device.cuda_version(),
         ") cannot load a kernel: ", describe_status(status, driver().load_module.name),
         (log[0] != 0 ? "\n" : ""), log.data());
  handle_.reset(handle, driver().unload_module.unchecked);
}

Kernel Module::kernel(const std::string& name) const {
  void* function = nullptr;
  driver().function(&function, handle_.get(), name.c_str());
  return Kernel(function);
}

Event::Event(const Device& /*device*/) {
  void* handle = nullptr;
  driver().create_event(&handle, 0);
  handle_.reset(handle, driver().destroy_event.unchecked);
}

void Event::record(Stream stream) { driver().record_event(handle_.get(), stream); }

void Event::wait() const { driver().wait_for_event(handle_.get()); }

double Event::seconds_since(const Event& start) const {
  wait();
  float milliseconds = 0;
  driver().milliseconds_between(&milliseconds, start.handle_.get(), handle_.get());
  return milliseconds / 1e3;
}

}  // namespace tcnum::detail::cuda
