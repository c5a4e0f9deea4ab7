// The tcnum command: turns the registered commands into CLI11's, and their outcome into an exit status.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <csignal>
#include <map>

#include "arguments/command.hpp"

namespace tcnum::cli {
namespace {

const Description program{
    "", "The exact bits of a GPU's tensor cores, on a CPU",
    "tcnum matmul \"[1 2; 3 4]\" \"[0.1; 0.2]\" --gpu H100 --in f16\n"
    "tcnum matmul a.npy b.npy --gpu A100 --in bf16 -o d.npy\n"
    "tcnum matmul --help",
    "Exit status: 0 for success or a match, 1 for a mismatch, 2 for bad usage or input."};

std::string footer_of(const Description& description) {
  std::string footer = description.details.empty() ? "" : std::string(description.details) + "\n\n";
  footer += "Example:\n  ";
  for (const char c : description.example) footer += c == '\n' ? "\n  " : std::string(1, c);
  return footer;
}

/// Everyday commands first, and a group before its members.
Commands& sorted_commands() {
  static constexpr std::string_view order[] = {"matmul",  "check", "identify", "explain",
                                               "predict", "list",  "verify"};
  std::ranges::sort(commands(), {}, [](const auto& each) {
    return std::pair(std::ranges::find(order, each.first.path), each.first.path);
  });
  return commands();
}

void add_argument(CLI::App& app, const Arguments::Spec& spec) {
  const bool positional = !spec.names.starts_with('-');
  CLI::Option* option = nullptr;
  if (!positional && spec.placeholder.empty()) {
    option = app.add_flag_callback(
        spec.names, [take = spec.take] { take(""); }, spec.help);
  } else {
    const auto take_each = [take = spec.take](const CLI::results_t& texts) {
      for (const std::string& text : texts) take(text);
      return true;
    };
    option = app.add_option(spec.names, take_each, spec.help)->type_name(spec.placeholder);
    // With allow_extra_args, CLI11 would split "[1, 2]" at its commas.
    if (spec.repeats) option->take_all();
    if (spec.repeats && positional) option->expected(1, -1)->allow_extra_args();
  }
  option->required(spec.need == Need::required);
  if (!spec.group.empty() && !positional) option->group(spec.group);
}

/// Puts the argument's name before the message of an Error from its value.
Arguments::Spec with_name_in_errors(Arguments::Spec spec) {
  spec.take = [take = spec.take,
               name = spec.names.substr(spec.names.rfind(',') + 1)](const std::string& text) {
    try {
      take(text);
    } catch (const Error& error) {
      if (std::string_view(error.what()).starts_with(name)) throw;
      throw Error(name + ": " + error.what());
    }
  };
  return spec;
}

/// Leaves out another program's words, which the parser would split at commas and take for its own options.
std::span<char* const> own_words(std::span<char* const> words) {
  const bool starts_one = words.size() > 1 && std::ranges::any_of(commands(), [&](const auto& each) {
                            return each.first.starts_a_program && each.first.path == words[1];
                          });
  return {words.begin(), starts_one ? std::ranges::find(words, std::string_view("--")) : words.end()};
}

class Program {
 public:
  explicit Program(std::span<char* const> all_words)
      : root_(std::string(program.summary), "tcnum"), words_(own_words(all_words)) {
    root_.footer(footer_of(program));
    root_.set_version_flag("--version", "tcnum " TCNUM_VERSION, "Print the version and exit");
    root_.get_formatter()->column_width(32);
    root_.get_formatter()->label("SUBCOMMAND", "COMMAND");
    root_.get_formatter()->label("Positionals", "Arguments");
    root_.require_subcommand(0, 1);
    root_.group("Commands");
    std::map<std::string_view, CLI::App*> groups{{"", &root_}};
    for (const auto& [description, factory] : sorted_commands()) {
      const std::string_view path = description.path;
      const std::size_t name_start = path.rfind(' ') + 1;
      CLI::App* app =
          groups.at(path.substr(0, std::max<std::size_t>(name_start, 1) - 1))
              ->add_subcommand(std::string(path.substr(name_start)), std::string(description.summary));
      app->footer(footer_of(description));
      groups[path] = app;
      // Declaring the options of every command would take longer than a small product.
      const bool is_named = std::find(words_.begin(), words_.end(), app->get_name()) != words_.end();
      if (factory == nullptr || !is_named) continue;
      Arguments arguments;
      Command& command = *(commands_[app] = factory());
      if (words_.size() < all_words.size())
        command.program.assign(all_words.begin() + std::ssize(words_) + 1, all_words.end());
      command.declare(arguments);
      arguments.group();
      arguments.flag("--json", "Report as JSON", command.json);
      for (const Arguments::Spec& spec : arguments.specs()) add_argument(*app, with_name_in_errors(spec));
    }
  }

  Status run() {
    try {
      root_.parse(static_cast<int>(words_.size()), words_.data());
    } catch (const CLI::CallForVersion& version) {
      print_line(version.what());
      return Status::success;
    } catch (const CLI::Success&) {
      print(root_.help());
      return Status::success;
    } catch (const CLI::ParseError& error) {
      throw Error(usage_error(error.what()));
    }
    const auto command = commands_.find(chosen().back());
    if (command == commands_.end()) throw Error(usage_error(""));
    ProgressBar bar(chosen().back()->get_name());
    const ProgressScope scope([&bar](double fraction) {
      bar.update(fraction);
      return !interrupted();
    });
    return command->second->run();
  }

 private:
  /// The program, and the commands named so far.
  std::vector<CLI::App*> chosen() {
    std::vector<CLI::App*> apps{&root_};
    while (!apps.back()->get_subcommands().empty()) apps.push_back(apps.back()->get_subcommands().front());
    return apps;
  }

  std::string usage_error(std::string message) {
    std::string path;
    for (const CLI::App* app : chosen()) path += app->get_name() + " ";
    CLI::App* app = chosen().back();
    const std::vector<std::string> extras = app->remaining();
    if (!commands_.contains(app)) {
      message = extras.empty() ? "name a command:" : "unknown command '" + extras[0] + "'; use one of";
      for (const CLI::App* each : app->get_subcommands(nullptr)) message += " " + each->get_name() + ",";
      message.pop_back();
    } else if (!extras.empty()) {
      message = (extras[0].starts_with('-') ? "unknown option '" : "unexpected argument '") + extras[0] + "'";
    }
    return printable(message) + "; see `" + path + "--help`";
  }

  CLI::App root_;
  std::span<char* const> words_;
  std::map<const CLI::App*, std::unique_ptr<Command>> commands_;
};

}  // namespace
}  // namespace tcnum::cli

int main(int argc, char** argv) {
  namespace cli = tcnum::cli;
  // Past a limit on the size of files, a write then fails as on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  cli::Status status = cli::Status::error;
  try {
    if (argc > 0) cli::record_command_line({argv + 1, argv + argc});
    status = cli::Program({argv, argv + argc}).run();
  } catch (const tcnum::Cancelled&) {
    cli::note("interrupted");
  } catch (const std::bad_alloc&) {
    cli::note("out of memory");
  } catch (const std::exception& error) {
    cli::note(error.what());
  }
  // A shell stops its script only if the command dies of the signal.
  if (cli::interrupted()) std::raise(SIGINT);
  return static_cast<int>(status);
}
