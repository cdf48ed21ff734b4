#include "changes/line_diff.hpp"

#include <algorithm>
#include <dtl/dtl.hpp>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/format.hpp"

namespace sandtrap {
namespace {

constexpr std::size_t kContext = 3;

// Beyond this, the search for the shortest diff could take minutes.
constexpr std::size_t kMostLinesSearched = 20000;

using Lines = std::vector<std::string_view>;

struct Edit {
  char sign;
  std::string_view line;
};

/// With their line ends.
Lines lines_of(std::string_view text) {
  Lines lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.size() - 1, text.find('\n')) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

/// Lines that both have, in this order.
Lines common_lines(std::span<const std::string_view> before,
                   std::span<const std::string_view> after) {
  struct Seen {
    std::size_t id;
    bool in_after;
  };
  std::unordered_map<std::string_view, Seen> seen;
  for (std::size_t i = 0; i < before.size(); ++i) seen.try_emplace(before[i], Seen{i, false});

  // A line that only one side has cannot be common, and leaving it out makes a rewrite cheap.
  std::vector<std::size_t> left;
  std::vector<std::size_t> right;
  for (const std::string_view line : after) {
    if (const auto found = seen.find(line); found != seen.end()) {
      found->second.in_after = true;
      right.push_back(found->second.id);
    }
  }
  for (const std::string_view line : before) {
    if (const Seen& entry = seen.at(line); entry.in_after) left.push_back(entry.id);
  }
  if (left != right) {
    if (std::min(left.size(), right.size()) > kMostLinesSearched) return {};
    dtl::Diff<std::size_t> diff(left, right);
    diff.compose();
    left = diff.getLcsVec();
  }
  Lines common;
  for (const std::size_t id : left) common.push_back(before[id]);
  return common;
}

std::vector<Edit> edits_between(const Lines& before, const Lines& after) {
  const auto head = std::ranges::mismatch(before, after);
  const auto tail = std::mismatch(before.rbegin(), std::make_reverse_iterator(head.in1),
                                  after.rbegin(), std::make_reverse_iterator(head.in2));
  const auto old_end = tail.first.base();
  const auto new_end = tail.second.base();

  std::vector<Edit> edits;
  const auto add = [&](char sign, auto from, auto to) {
    for (; from != to; ++from) edits.push_back({sign, *from});
  };
  add(' ', before.begin(), head.in1);
  auto old_at = head.in1;
  auto new_at = head.in2;
  for (const std::string_view line : common_lines({old_at, old_end}, {new_at, new_end})) {
    const auto old_match = std::find(old_at, old_end, line);
    const auto new_match = std::find(new_at, new_end, line);
    if (old_match == old_end || new_match == new_end) break;
    add('-', old_at, old_match);
    add('+', new_at, new_match);
    edits.push_back({' ', line});
    old_at = old_match + 1;
    new_at = new_match + 1;
  }
  add('-', old_at, old_end);
  add('+', new_at, new_end);
  add(' ', old_end, before.end());
  return edits;
}

/// Where the hunk that has the change at `first` ends.
std::size_t end_of_hunk(const std::vector<Edit>& edits, std::size_t first) {
  std::size_t last_change = first;
  for (std::size_t at = first; at < edits.size() && at <= last_change + 2 * kContext + 1; ++at) {
    if (edits[at].sign != ' ') last_change = at;
  }
  return std::min(edits.size(), last_change + kContext + 1);
}

std::size_t count_but(char sign, std::span<const Edit> edits) {
  return edits.size() - static_cast<std::size_t>(std::ranges::count(edits, sign, &Edit::sign));
}

std::string range_of(std::size_t lines_above, std::size_t count) {
  const std::size_t first = lines_above + (count == 0 ? 0 : 1);
  return count == 1 ? std::to_string(first) : formatted("{},{}", first, count);
}

/// Takes the lines that both begin and end with off, apart from the context, so that a small edit
/// of a huge file needs no list of its lines. Returns how many went at the top.
std::size_t trim_common_ends(std::string_view& before, std::string_view& after) {
  const std::ptrdiff_t shared = std::ranges::mismatch(before, after).in1 - before.begin();
  auto head = static_cast<std::size_t>(shared) + 1;
  for (std::size_t kept = 0; kept <= kContext && head > 0; ++kept)
    head = before.substr(0, head - 1).rfind('\n') + 1;
  const auto lines = static_cast<std::size_t>(std::ranges::count(before.substr(0, head), '\n'));
  const auto differing =
      std::mismatch(before.rbegin(), before.rend() - shared, after.rbegin(), after.rend() - shared);
  auto end = static_cast<std::size_t>(before.rend() - differing.first);
  for (std::size_t kept = 0; kept <= kContext; ++kept)
    end = std::min(before.find('\n', end), before.size() - 1) + 1;
  const std::size_t tail = before.size() - end;
  before = before.substr(head, end - head);
  after = after.substr(head, after.size() - tail - head);
  return lines;
}

}  // namespace

std::string unified_hunks(std::string_view before, std::string_view after) {
  std::size_t old_line = before.empty() ? 0 : trim_common_ends(before, after);
  std::size_t new_line = old_line;
  const std::vector<Edit> edits = edits_between(lines_of(before), lines_of(after));
  std::string text;
  std::size_t done = 0;
  for (std::size_t at = 0; at < edits.size(); ++at) {
    if (at < done || edits[at].sign == ' ') continue;
    const std::size_t begin = std::max(done + kContext, at) - kContext;
    old_line += begin - done;
    new_line += begin - done;
    done = end_of_hunk(edits, at);
    const auto hunk = std::span(edits).subspan(begin, done - begin);
    text += formatted("@@ -{} +{} @@\n", range_of(old_line, count_but('+', hunk)),
                      range_of(new_line, count_but('-', hunk)));
    for (const auto& [sign, line] : hunk) {
      (text += sign) += line;
      if (!line.ends_with('\n')) text += "\n\\ No newline at end of file\n";
    }
    old_line += count_but('+', hunk);
    new_line += count_but('-', hunk);
  }
  return text;
}

}  // namespace sandtrap
