// Host tools: lines on a socket, what a caller says over --tools-fd, the words of a search, and the
// paths in a tool's command.
#include "harness.hpp"
#include "policy/tool.hpp"
#include "targets.hpp"
#include "tools/callers_tools.hpp"
#include "tools/search.hpp"

namespace sandtrap::fuzz {
namespace {

template <typename Watch>
void take_one_turn(const Watch& watch) {
  sys::Poller poller;
  watch(poller);
  poller.at(Clock::now(), [] {});
  must(poller.wait());
}

/// However the bytes are cut, they give the lines before the first that is too long.
void try_lines(std::string_view bytes, std::size_t piece_size) {
  constexpr std::size_t kLongestLine = 64;
  auto [near, far] = stream_pair();
  LineSocket socket(std::move(near), kLongestLine);
  Strings lines;
  const auto listen = [&](sys::Poller& poller) {
    socket.watch(poller, [&] {
      while (auto line = socket.take_line()) lines.push_back(std::move(*line));
    });
  };
  for (std::size_t at = 0; at < bytes.size() && !socket.has_overflowed(); at += piece_size) {
    must(sys::write_all(far.get(), bytes.substr(at, piece_size)));
    take_one_turn(listen);
  }
  far = Fd();
  take_one_turn(listen);

  auto sent = split(bytes, '\n');
  if (sent.back().empty()) sent.pop_back();
  const auto too_long =
      std::ranges::find_if(sent, [](std::string_view line) { return line.size() > kLongestLine; });
  insist(std::equal(lines.begin(), lines.end(), sent.begin(), too_long));
  insist(socket.has_overflowed() == (too_long != sent.end()));
}

/// An empty search finds every tool, and a name finds its own among any other words.
void try_search(std::span<const Tool> tools, std::string_view words) {
  constexpr std::size_t kLongest = 256;
  insist(search_tools(tools, "").as<Value::List>()->size() == tools.size());
  for (const Tool& tool : tools) {
    if (std::ranges::none_of(tool.name, [](char letter) { return std::isalnum(letter) != 0; }))
      continue;
    const Value found =
        search_tools(tools, formatted("{} {}", tool.name, words.substr(0, kLongest)));
    insist(std::ranges::any_of(*found.as<Value::List>(), [&](const Value& each) {
      return each.get<std::string>("name") == tool.name;
    }));
  }
}

/// No call is left waiting for a caller that has gone.
void try_caller(std::string_view declarations, std::string_view answers) {
  auto [near, far] = stream_pair();
  must(sys::write_all(far.get(), formatted("{}\n", declarations)));
  const auto opened = CallersTools::open(near.release());
  if (!opened) return;
  CallersTools& tools = **opened;
  try_search(tools.declared(), answers);
  if (tools.declared().empty()) return;

  const auto call = tools.start(tools.declared().front(), Value::Table());
  const auto listen = [&](sys::Poller& poller) { tools.watch(poller); };
  must(sys::write_all(far.get(), answers));
  take_one_turn(listen);
  far = Fd();
  for (int turn = 0; turn < 2; ++turn) take_one_turn(listen);
  insist(call->take_reply().has_value());
}

/// Nothing that stands around a path hides it.
void try_paths(std::string_view before, std::string_view after) {
  constexpr std::size_t kLongest = 256;
  const std::string text =
      formatted("{} /work/a.py {}", before.substr(0, kLongest), after.substr(0, kLongest));
  insist(std::ranges::count(paths_mentioned(text, "/home/me"), "/work/a.py") == 1);
}

}  // namespace

void try_tools(std::string_view bytes) {
  bytes = bytes.substr(0, kRoomInStream);
  const auto [first, second] = sections_of<2>(bytes);
  for (const std::size_t piece_size : {std::size_t{7}, kRoomInStream}) try_lines(bytes, piece_size);
  try_caller(first, second);
  try_paths(first, second);
}

}  // namespace sandtrap::fuzz
